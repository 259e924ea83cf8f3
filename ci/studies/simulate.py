"""The error rates of `asv continuous`, from its own sampler, policy and rule on simulated noise.

Usage: simulate.py [RUNS], the number of seeded runs in each row; 1,000 by default.
"""

import contextlib
import csv
import io
import math
import random
import statistics
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from tabulate import tabulate

from torchrl_asv.builds.builder import Build
from torchrl_asv.comparison.choosing import Choosing
from torchrl_asv.comparison.evidence import Evidence
from torchrl_asv.comparison.judging import Terms
from torchrl_asv.comparison.request import Request
from torchrl_asv.comparison.rows import of_cases
from torchrl_asv.comparison.running import Ending
from torchrl_asv.comparison.sampling import Sampling
from torchrl_asv.engine.outcomes import BASE, HEAD, NotMeasuredError, Outcome
from torchrl_asv.engine.policies import UntilCount
from torchrl_asv.engine.sampler import Measurement, Plan
from torchrl_asv.report.conclusion import concluded
from torchrl_asv.report.model import ComparisonReport, Side
from torchrl_asv.stats.measures import MEASURES, Measure
from torchrl_asv.stats.rule import CHANGES, Verdict
from torchrl_asv.stats.samples import Pair
from torchrl_asv.suite.acceptance import Acceptance
from torchrl_asv.suite.cases import Case
from torchrl_asv.suite.tasks import Reading, Task
from torchrl_asv.support.budget import Budget
from torchrl_asv.support.program import run_program
from torchrl_asv.support.progress import Progress
from torchrl_asv.worker.protocol import Costs, SuiteSpec

with (Path(__file__).parents[2] / "tests/data/same-code-ratios.csv").open() as _file:
    RECORDED = [[float(cell) for cell in row[1:]] for row in list(csv.reader(_file))[1:]]
# Cases in a run, and how many of them are noisy.
MIXES = [(108, 10), (10, 0), (10, 1), (10, 10), (3, 0), (3, 3), (1, 0), (1, 1)]
# How far a measure differs between processes, and the share of them in which it triples.
MEASURE_SPREAD, STALL_SHARE = 0.15, 0.03

# A case's next pair: its ratio, or each side's problem.
Source = Callable[[], float | list[NotMeasuredError | None]]


@dataclass
class SimulatedExecutor:
    sources: dict[Case, Source]
    seconds: float = 1
    jobs: int = 2
    # What else one side of a task pays. Without it, cases have no measures.
    costs: Callable[[Task, int], Costs] | None = None
    # The cases that are also looked at with a large input.
    scales: dict[Case, int] = field(default_factory=dict)

    def pairs(
        self, builds: Sequence[Build], plan: Plan, wanted: Callable[[Task], bool]
    ) -> Generator[Outcome, None, None]:
        """A lone task has all its tries under way at once. Of several, a verdict spares some."""
        for round_number, tasks in plan.items():
            for task in (task for task in tasks if len(tasks) == 1 or wanted(task)):
                yield self.outcome(task, round_number)

    def outcome(self, task: Task, round_number: int) -> Outcome:
        outcome = Outcome(task, seconds=self.seconds, round_number=round_number)
        outcome.costs = [self.costs(task, side) for side in (BASE, HEAD)] if self.costs else []
        if task.measure:
            outcome.pair = Pair(*(side.values[task.measure] for side in outcome.costs))
        elif isinstance(drawn := self.sources[task.case](), list):
            outcome.problems = drawn
        else:
            outcome.pair = Pair(1, drawn)
        return outcome


def case(name: str, kind: str = "time") -> Case:
    benchmark = {"name": name.partition("(")[0], "type": kind, "unit": "seconds", "params": []}
    return Case(name, SuiteSpec("", name), benchmark, 0, "")


def comparison(
    sources: Sequence[Source],
    seconds: float = 1,
    edits: Sequence[set[Case]] = (),
    costs: Callable[[Task, int], Costs] | None = None,
    pairs: int | None = None,
    factor: float | None = None,
) -> ComparisonReport:
    """What `asv continuous` reports of cases that give these ratios, each in `seconds` a pair."""
    cases = {case(f"case{number}"): source for number, source in enumerate(sources)}
    policy = Request("a", "b", factor=factor, pairs=pairs).policy(len(cases), edits)
    return reported(SimulatedExecutor(cases, seconds, costs=costs), list(cases), policy)


def reported(
    executor: SimulatedExecutor,
    cases: Sequence[Case],
    policy: UntilCount,
    accepted: Sequence[Acceptance] = (),
    choose: Callable[[Sampling], Choosing] | None = None,
) -> ComparisonReport:
    """Every case is timed, unless `choose` goes by their traces."""
    evidence = [Evidence(Measurement(Task(each, None, Reading.COSTS))) for each in cases]
    terms, ending = Terms(policy.judge.rule, accepted), Ending()
    no_builds = cast(list[Build], [None, None])
    sampling = Sampling(executor, no_builds, policy, terms)
    choosing = choose(sampling) if choose else None
    chosen = choosing.evidence if choosing else lambda: evidence
    with (
        contextlib.redirect_stdout(io.StringIO()),
        ending.within(Budget()),
        sampling.then_at_size(chosen, lambda _: executor.scales),
    ):
        if choosing:
            choosing.run()
        else:
            sampling.gather(evidence)
    side = Side("0" * 40, "label", "revision", None)
    report = ComparisonReport(
        base=side,
        head=side,
        notes=ending.notes,
        machine="simulated",
        seconds=0,
        repository="simulated",
        torch="simulated",
        device="cpu",
        variables={},
        floor=terms.rule.floor,
        margin=terms.rule.margin,
        quick=False,
        interrupted=ending.interrupted,
        cases=of_cases(chosen(), terms, policy),
    )
    return concluded(report)


def recorded(draw: random.Random, truth: float | None = None) -> Source:
    """One case's recorded ratios. Given a `truth`, they lie around that, without their own bias."""
    row = draw.choice(RECORDED)
    scale = truth / statistics.geometric_mean(row) if truth else 1
    return lambda: scale * draw.choice(row)


def normal(draw: random.Random, spread: float, truth: float = 1) -> Source:
    return lambda: draw.lognormvariate(math.log(truth), spread)


def noisy(draw: random.Random, truth: float = 1) -> Source:
    return normal(draw, draw.uniform(0.08, 0.10), truth)


def unchanged_costs(draw: random.Random) -> Callable[[Task, int], Costs]:
    """Far noisier than real ones, and large, so that only the ratio's part of a floor protects."""

    def value(measure: Measure) -> float:
        if MEASURES[measure].exact:
            return 2
        stall = 3 if draw.random() < STALL_SHARE else 1
        return 1e9 * stall * draw.lognormvariate(0, MEASURE_SPREAD)

    # Only a witness brings these about.
    measures = [measure for measure in Measure if measure not in (Measure.AGED, Measure.FULL_HEAP)]
    return lambda task, side: Costs({measure: value(measure) for measure in measures})


def unchanged(draw: random.Random, cases: int, noisy_ones: int) -> list[Source]:
    """The quiet cases come first."""
    return [recorded(draw) for _ in range(cases - noisy_ones)] + [
        noisy(draw) for _ in range(noisy_ones)
    ]


def seeded(runs: int, label: object) -> Iterator[random.Random]:
    with Progress() as progress:
        for seed in range(runs):
            progress.show(f"{label}: run {seed + 1} of {runs}")
            yield random.Random(seed)


def false_alarms(
    runs: int, cases: int, noisy_ones: int, with_measures: bool = False
) -> tuple[float, float | None]:
    """The share of runs with a changed case or a worse measure, and a quiet case's pairs."""
    alarms, pairs = 0, []
    for draw in seeded(runs, f"{cases} unchanged cases"):
        costs = unchanged_costs(random.Random(str(draw.getstate()))) if with_measures else None
        rows = comparison(unchanged(draw, cases, noisy_ones), costs=costs).cases
        alarms += any(row.verdict in CHANGES or row.costlier for row in rows)
        pairs += [row.pairs for row in rows[: cases - noisy_ones]]
    return alarms / runs, statistics.fmean(pairs) if pairs else None


# The changed cases of `misses`.
CHANGED: dict[str, Callable[[random.Random], Source]] = {
    "5%, quiet": lambda draw: recorded(draw, 1.05),
    "5%, 4 to 6% spread": lambda draw: normal(draw, draw.uniform(0.04, 0.06), 1.05),
    "5%, noisy": lambda draw: noisy(draw, 1.05),
    "10%, quiet": lambda draw: recorded(draw, 1.1),
}


def misses(runs: int, cases: int, kind: str) -> tuple[float, float, float]:
    """For one changed case among unchanged ones: the shares `same` and `slower`, and its pairs."""
    rows = [
        comparison([*unchanged(draw, cases - 1, cases // 10), CHANGED[kind](draw)]).cases[-1]
        for draw in seeded(runs, f"{kind}, of {cases}")
    ]
    same = sum(row.verdict == Verdict.SAME or row.not_slower for row in rows)
    slower = sum(row.verdict == Verdict.SLOWER for row in rows)
    return same / runs, slower / runs, statistics.fmean(row.pairs for row in rows)


def passed_doublings(runs: int, cases: int) -> int:
    """Runs that exit 0 although one case, with up to 30% spread and long pairs, has doubled."""
    return sum(
        not comparison(
            [*unchanged(draw, cases - 1, 0), normal(draw, draw.uniform(0.01, 0.3), 2)], seconds=20
        ).exit_status
        for draw in seeded(runs, f"2x, of {cases}")
    )


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    with ProcessPoolExecutor() as pool:
        mixes = {mix: pool.submit(false_alarms, runs, *mix, with_measures=True) for mix in MIXES}
        changes = {(k, n): pool.submit(misses, runs, n, k) for k in CHANGED for n in (108, 1)}
        doublings = {n: pool.submit(passed_doublings, runs, n) for n in (108, 20, 1)}
    alarms = [(*mix, *job.result()) for mix, job in mixes.items()]
    missed = [(*change, *job.result()) for change, job in changes.items()]
    doubled = [(cases, job.result()) for cases, job in doublings.items()]
    for rows, headers, formats in (
        (
            alarms,
            ["Cases", "Noisy", "False alarm", "Pairs of a quiet case"],
            ["", "", ".2%", ".2f"],
        ),
        (missed, ["Change", "Cases", "Cleared", "slower", "Pairs"], ["", "", ".2%", ".1%", ".2f"]),
        (doubled, ["Cases", "A true 2x exits 0"], ""),
    ):
        print(f"\n{tabulate(rows, headers, 'github', floatfmt=formats)}")


if __name__ == "__main__":
    raise SystemExit(run_program("simulate.py", main))
