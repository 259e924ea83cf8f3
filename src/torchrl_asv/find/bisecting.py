"""One search of a range for the commits that changed a case, from its request to its report."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ..bisection.bisect import Search, Span
from ..builds.builder import Build
from ..builds.cost import BuildCost
from ..comparison import rows
from ..engine.context import RunContext
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import Outcome
from ..engine.policies import Judge, UntilDecided
from ..engine.progress import measure
from ..engine.sampler import Measurement
from ..history import analysis
from ..history.store import Store
from ..project import layout, machine
from ..report import search
from ..report.model import SearchReport, SteppedOver
from ..stats.measures import Measure
from ..stats.rule import Rule, Verdict
from ..suite.cases import Case
from ..suite.tasks import Task
from ..support.console import count, say, show_output
from ..support.errors import Error
from ..support.hashing import digest
from ..support.starting import waited
from . import family
from .candidates import Candidates
from .culprits import Culprits
from .evidence import PairedEvidence
from .journal import Journal

LISTED_STEPS = 10
SPARE_SERVERS = 16


@dataclass(frozen=True)
class Request:
    range: str
    pattern: str
    wanted: Verdict = Verdict.SLOWER
    machine: str | None = None
    show_output: bool = False
    # What is followed in place of the case's own value.
    measure: Measure | None = None


@contextlib.contextmanager
def bisecting(
    context: RunContext, request: Request, cases: Sequence[Case]
) -> Iterator["Bisection"]:
    with (
        ProcessExecutor(context, cases, spare=SPARE_SERVERS) as executor,
        context.environment.builder.checking_imports_with(executor.import_check(cases, rounds=1)),
    ):
        yield Bisection(executor, request, cases)


class Bisection:
    def __init__(self, executor: ProcessExecutor, request: Request, cases: Sequence[Case]) -> None:
        context = executor.context
        self._executor = executor
        self._request = request
        self._cases = cases
        self._candidates = Candidates(context, request.range)
        commits = self._candidates.commits
        for note in self._candidates.range.notes:
            say(note)
        versions = [(case.name, case.version, request.measure) for case in cases]
        where = context.environment.name, machine.describe(request.machine)["machine"]
        key = digest(commits[0].hash, commits[-1].hash, versions, request.wanted, where)
        file = layout.state_folder("searches") / f"{key}.json"
        self.journal = Journal(file, executor, self._show)
        say(f"Searching {count(len(commits) - 1, 'commit')} after {commits[0].label}")
        self._cost = BuildCost(context.environment.builder, commits)
        if cost := self._cost.announcement():
            say(cost)

    def run(self) -> SearchReport:
        candidates, commits = self._candidates, self._candidates.commits
        followed = self._follow()
        case = followed.case
        say(f"Following {case.name}")
        evidence, bisection = self._search(case)
        result = bisection.run()
        describer = Culprits(candidates, evidence, self._executor)
        culprits = [culprit for step in result.steps for culprit in describer.of(step)]
        notes = candidates.range.notes + followed.notes
        if result.ends and result.ends[0]:
            first = commits[result.ends[0]]
            notes.append(f"The first commit found to give a value is {first.label}.")
        for low, high in result.doubts:
            span = f"{commits[low].revision}..{commits[high].revision}"
            notes.append(f"A further change in {span} is neither shown nor ruled out.")
        if not (culprits or self._request.measure):
            notes += self._stored_steps(case)
        report = SearchReport(
            base=rows.side(commits[0], candidates.built(0)),
            head=rows.side(commits[-1], candidates.built(candidates.last)),
            notes=notes + describer.notes,
            seconds=waited(),
            case=case.name,
            measure=self._request.measure,
            upstream_ids=list(case.upstream_ids),
            overall=result.overall,
            measurements=evidence.tries,
            builds=candidates.distinct_builds,
            stepped_over=[
                SteppedOver(commits[index].hash, problem.fault, problem.reason)
                for index, problem in evidence.unusable.items()
            ],
            culprits=culprits,
            **rows.circumstances(self._executor, self._request.machine),
        )
        return search.concluded(report, self._request.wanted, followed.bounds)

    def _search(self, case: Case) -> tuple[PairedEvidence, Search]:
        candidates = self._candidates
        task = Task(case, self._request.measure)
        evidence = PairedEvidence(
            self.journal, candidates.build, task, self._request.wanted, len(self._cases)
        )
        likely = partial(candidates.reaching, task)
        return evidence, Search(evidence, candidates.last, likely, self._cost.is_cheap)

    def _follow(self) -> family.Followed:
        cases = self._cases
        if len(cases) == 1:
            return family.Followed(cases[0])
        found = self._compare((0, self._candidates.last))
        broken = [measurement.case for measurement in found if measurement.broken]
        if not any(measurement.pairs for measurement in found):
            _, bisection = self._search((broken or cases)[0])
            found = self._compare(bisection.working_ends())
        return family.choose(cases, found, broken, self._request.wanted)

    def _compare(self, ends: Span | None) -> list[Measurement]:
        old, new = map(self._candidates.built, ends) if ends else (None, None)
        if not (old and new) or old.name == new.name:
            return []
        say(f"Comparing {count(len(self._cases), 'case')} between the ends")
        measurements = [Measurement(Task(case, self._request.measure)) for case in self._cases]
        policy = UntilDecided(Judge(Rule(len(measurements))))
        measure(self.journal, (old, new), measurements, policy)
        return measurements

    def _stored_steps(self, case: Case) -> list[str]:
        """Name the stored steps in the range. One that was undone does not show at its ends."""
        project = self._executor.context.project
        hashes = {commit.hash for commit in self._candidates.commits}
        store, shifts = Store(project.results), []
        with contextlib.suppress(Error), store.locked():
            if any(store.records(commits=hashes)):
                shifts = analysis.analyse(project, store, hashes).shifts
        worse = self._request.wanted == Verdict.SLOWER
        return [
            f"The stored history has a {s.kind}{f' of {s.ratio:.3f}x' if s.ratio else ''}"
            f" at {s.span[1].hash[:8]}, which the ends do not show. Try: {s.find_command()}"
            for s in shifts
            if s.case == case.name and s.worse == worse
        ][:LISTED_STEPS]

    def _show(self, builds: Sequence[Build], outcome: Outcome) -> None:
        for build, problem, output in zip(builds, outcome.problems, outcome.outputs, strict=True):
            if self._request.show_output:
                show_output(outcome.task.case.name, build.commit.label, output)
            if problem:
                say(f"  {build.commit.label} {problem.verb}: {problem}")
        if pair := outcome.pair:
            names = [build.commit.hash[:8] for build in builds]
            if builds[0].tensordict != builds[1].tensordict:
                names = [f"{b.commit.hash[:8]} (tensordict {b.tensordict})" for b in builds]
            if pair.base > 0:
                size = f"{pair.head / pair.base:.3f}x"
            else:
                size = f"{pair.base:g} to {pair.head:g}"
            say(f"  {names[0]} to {names[1]}, pair {outcome.round_number + 1}: {size}")
