"""Compares two Builds in fresh pairs of processes, again and again, until each case is decided."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..builds.builder import Build
from ..stats import causes, rule
from ..stats.rule import CHANGES, Judgement, Rule, Verdict
from ..stats.samples import Pair
from ..suite.cases import Case
from ..support.progress import Progress
from .outcomes import FailedError, NotMeasuredError
from .paired import BASE, HEAD, IMPORT_SECONDS, Outcome, Sides
from .server import Launch

# After `PAIRS_FOR_CHANGE` pairs, a case gets more only while it has cost less than this.
CASE_SECONDS = 45
# One that looks like a change is worth this many times more.
SUSPICIOUS_FACTOR = 4
# For the estimate of the time left.
USUAL_PAIRS, USUAL_PAIRS_FOR_CHANGE = 3, 7
CASES_FOR_ESTIMATE = 12


@dataclass
class Finding:
    """All that is known of one case."""

    case: Case
    pairs: list[Pair] = field(default_factory=list)
    judgement: Judgement = field(default_factory=lambda: Judgement(Verdict.UNDECIDED))
    reason: str = "not run"
    problems: Sequence[NotMeasuredError | None] = (None, None)
    outputs: list[str] = field(default_factory=lambda: ["", ""])
    explanation: causes.Explanation | None = None
    seconds: float = 0
    open: bool = True

    @property
    def timed(self) -> bool:
        return self.case.benchmark["type"] == "time"

    def out_of_time(self, factor: float = 1) -> bool:
        return len(self.pairs) >= rule.PAIRS_FOR_CHANGE and self.seconds > CASE_SECONDS * factor

    def close(self, reason: str = "") -> None:
        self.open, self.reason = False, reason


class Comparison:
    def __init__(
        self,
        launch: Launch,
        builds: tuple[Build, Build],
        cases: Sequence[Case],
        floor: float = rule.DEFAULT_FLOOR,
        fixed_pairs: int | None = None,
        whole_run: int = 0,
    ) -> None:
        """With `fixed_pairs`, every case gets that many and is judged once.

        For a shard, `whole_run` counts the cases of all shards, which share one error rate.
        """
        self._launch = launch
        self._builds = builds
        self._fixed_pairs = fixed_pairs
        self._progress = Progress()
        sharing = whole_run or len(cases)
        self.rule = Rule(sharing, floor, looks=1) if fixed_pairs else Rule(sharing, floor)
        # Valid at every moment, so an interrupted run can report them.
        self.findings = [Finding(case) for case in cases]

    def try_out(self) -> None:
        with self._sides(self.findings, 0) as sides, self._progress:
            for done, finding in enumerate(self.findings):
                self._progress.show(f"Trying case {done + 1} of {len(self.findings)}")
                if not _record_problems(finding, sides.try_out(finding.case)):
                    finding.close("it runs; --quick measures nothing")

    def measure(self) -> None:
        turn = 0
        while waiting := [finding for finding in self.findings if finding.open]:
            with self._sides(waiting, turn) as sides, self._progress:
                for done, finding in enumerate(waiting):
                    self._show(turn, done, waiting)
                    started = time.monotonic()
                    outcome = sides.measure(finding.case)
                    if turn or done:  # the first case of all also waits for the imports
                        finding.seconds += time.monotonic() - started
                    if not _record_problems(finding, outcome) and outcome.pair:
                        finding.pairs.append(outcome.pair)
                        self._judge(finding)
            turn += 1

    def explain(self) -> None:
        changed = [finding for finding in self.findings if finding.judgement.verdict in CHANGES]
        if not changed:
            return
        with self._sides(changed, 0) as sides, self._progress:
            for done, finding in enumerate(changed):
                self._progress.show(f"Profiling changed case {done + 1} of {len(changed)}")
                profiles = sides.profile(finding.case)
                if isinstance(profiles, Outcome):
                    finding.reason = f"no profile: {next(filter(None, profiles.problems))}"
                else:
                    direction = 1 if finding.judgement.verdict == Verdict.SLOWER else -1
                    finding.explanation = causes.explain(profiles[BASE], profiles[HEAD], direction)

    def pooled(self) -> float:
        return rule.process_variance(finding.pairs for finding in self.findings if finding.timed)

    def _sides(self, findings: Sequence[Finding], turn: int) -> Sides:
        return Sides(self._launch, self._builds, [finding.case for finding in findings], turn)

    def _judge(self, finding: Finding) -> None:
        count = len(finding.pairs)
        family = finding.case.family
        relatives = [f.pairs for f in self.findings if f.case.family == family and f is not finding]
        pooled = self.pooled() if finding.timed else None
        judgement = self.rule.judge(finding.pairs, pooled, relatives)
        if self._fixed_pairs and count < self._fixed_pairs:
            judgement = Judgement(Verdict.UNDECIDED, judgement.ratio, judgement.low, judgement.high)
        finding.judgement, finding.reason = judgement, "not finished"
        factor = SUSPICIOUS_FACTOR if judgement.suspicious else 1
        if judgement.verdict != Verdict.UNDECIDED:
            finding.close()
        elif count >= (self._fixed_pairs or judgement.most_pairs):
            finding.close(f"too close to call after {count} pairs")
        elif not self._fixed_pairs and finding.out_of_time(factor):
            finding.close(f"too close to call after {count} pairs, which used up its time")

    def _show(self, turn: int, done: int, waiting: Sequence[Finding]) -> None:
        costs = {id(f): f.seconds / len(f.pairs) for f in self.findings if f.pairs and f.seconds}
        still_open = [finding for finding in self.findings if finding.open]
        text = f"Pair {turn + 1}, case {done + 1} of {len(waiting)}; {len(still_open)} to decide"
        estimate = None
        if len(costs) >= CASES_FOR_ESTIMATE or (costs and turn):
            usual = statistics.median(costs.values())
            needs = [(costs.get(id(f), usual), self._pairs_left(f)) for f in still_open]
            estimate = sum(cost * pairs for cost, pairs in needs)
            estimate += IMPORT_SECONDS * max(pairs for _, pairs in needs)
        self._progress.show(text, estimate)

    def _pairs_left(self, finding: Finding) -> int:
        """A guess. A case that is still open after many pairs tends to need as many again."""
        count = len(finding.pairs)
        if self._fixed_pairs:
            return self._fixed_pairs - count
        large = abs(math.log(finding.judgement.ratio or 1)) > math.log(self.rule.floor)
        usual = USUAL_PAIRS_FOR_CHANGE if large else USUAL_PAIRS
        return min(max(usual - count, count, 1), finding.judgement.most_pairs - count)


def _record_problems(finding: Finding, outcome: Outcome) -> bool:
    """Close the finding if either side did not run, and say whether that was so."""
    base, head = finding.problems = outcome.problems
    finding.outputs = [
        (problem.output if problem else "") or output
        for problem, output in zip(outcome.problems, outcome.outputs, strict=True)
    ]
    if not (base or head):
        return False
    if base and head:
        failed = isinstance(base, FailedError) or isinstance(head, FailedError)
        verdict = Verdict.FAILED if failed else Verdict.SKIPPED
    elif head:
        verdict = Verdict.BROKEN
    else:
        verdict = Verdict.UNDECIDED if finding.pairs else Verdict.NEW
    finding.judgement = Judgement(verdict)
    finding.close(_describe(outcome.problems, len(finding.pairs)))
    return True


def _describe(problems: Sequence[NotMeasuredError | None], good_pairs: int) -> str:
    texts = [
        problem and f"{'fails' if isinstance(problem, FailedError) else 'skips'}: {problem}"
        for problem in problems
    ]
    if texts[BASE] == texts[HEAD]:
        parts = [f"each side {texts[BASE]}"]
    else:
        parts = [
            f"{side} {text}" for side, text in zip(("base", "head"), texts, strict=True) if text
        ]
    return "; ".join(parts) + (f" (in pair {good_pairs + 1})" if good_pairs else "")
