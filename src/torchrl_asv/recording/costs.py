"""A scheduled run's look at measures: each commit beside the one before it, as in a comparison."""

import contextlib
from collections.abc import Iterator, Sequence

from ..builds.builder import Build
from ..comparison import following_up, judging, rows
from ..comparison.evidence import Evidence
from ..comparison.judging import Terms
from ..comparison.sampling import Sampling
from ..engine.context import RunContext
from ..engine.executor import ProcessExecutor
from ..engine.policies import Judge, UntilCount
from ..engine.sampler import Measurement
from ..git.repository import Commit
from ..history.cells import MeasureCheck
from ..history.measures import RECOVERED
from ..report.findings import of_measure
from ..report.model import Change, replace
from ..stats.findings import FAILS, UNANSWERED, exit_status
from ..stats.measures import Measure
from ..stats.rule import PAIRS_FOR_SAME, Rule, Verdict
from ..suite.cases import Case
from ..suite.tasks import Reading, Task
from ..support.clock import clock
from ..support.console import count, say
from ..support.errors import BuildError
from .recorder import Recorder

Finding = tuple[Case, MeasureCheck]
# A case, its measure, and the commit that the measure is compared with.
Question = tuple[Case, Measure, str]


class CostChecks:
    def __init__(self, context: RunContext, recorder: Recorder, cases: Sequence[Case]) -> None:
        self._context = context
        self._recorder = recorder
        # The commit of each worse measure that has not recovered, and of each undecided one.
        self._open: dict[Question, str] = {}
        self._undecided: dict[Question, str] = {}
        checks = [
            (record.commit, case, check)
            for record in recorder.stored.newest_first()
            for case, cell in recorder.stored.cells(record, cases).items()
            for check in reversed(cell.measures)
        ]
        for commit, case, check in reversed(checks):
            self._note(commit, case, check)

    def of_commit(
        self, base: Build, head: Build, affected: Sequence[Case], traced: Sequence[Case]
    ) -> list[Finding]:
        """The measures that the commit makes worse or may, and the open ones that it mends."""
        if not (cases := [*affected, *traced]):
            return []
        say(f"Checking the other costs of {count(len(cases), 'case')}")
        with ProcessExecutor(self._context, cases) as executor:
            found = [*self._recovered(executor, head, cases)]
            found += self._worse(executor, (base, head), affected, traced)
        return found

    def keep(self, commit: str, findings: Sequence[Finding]) -> None:
        """Store each with its case's result, in place of an earlier answer to its question."""
        stored = self._recorder.stored
        if not (findings and (record := stored.record(commit))):
            return
        cells = stored.cells(record, [case for case, _ in findings])
        for case, check in (finding for finding in findings if finding[0] in cells):
            cells[case].add_measure(check)
            self._note(commit, case, check)
        self._recorder.keep(record)

    def retry_undecided(self, deadline: float) -> None:
        """Give fresh pairs to the measures that earlier runs could not decide."""
        repository = self._context.project.repository
        for question, commit in list(self._undecided.items()):
            case, measure, since = question
            if clock.now() > deadline or not (repository.has(since) and repository.has(commit)):
                continue
            say(f"Measuring `{measure}` of {case.name} at {commit[:8]} again")
            with contextlib.suppress(BuildError), ProcessExecutor(self._context, [case]) as fresh:
                self.keep(commit, [(case, self._compare(fresh, question, self._build(commit)))])

    def _worse(
        self,
        executor: ProcessExecutor,
        builds: Sequence[Build],
        affected: Sequence[Case],
        traced: Sequence[Case],
    ) -> Iterator[Finding]:
        tasks = [Task(case, None, Reading.COSTS) for case in affected]
        tasks += [Task(case, Measure.GRAPH_BREAKS) for case in traced]
        cases = [Evidence(Measurement(task)) for task in tasks]
        policy = UntilCount(Judge(Rule(len(cases))), PAIRS_FOR_SAME)
        terms = Terms(policy.judge.rule)
        Sampling(executor, builds, policy, terms).gather(cases)
        for each, row in zip(cases, rows.of_cases(cases, terms, policy), strict=True):
            for measure, result in row.measures.items():
                status = exit_status([of_measure(measure, result)])
                if status == UNANSWERED and result.may_be_worse:
                    say(f"`{measure}` of {row.name} may be worse. The next run measures it again.")
                if status == FAILS or result.may_be_worse:
                    yield each.case, _check(measure, builds[0].commit.hash, result)

    def _recovered(
        self, executor: ProcessExecutor, head: Build, cases: Sequence[Case]
    ) -> Iterator[Finding]:
        repository = head.commit.repository
        earlier = set(repository.hashes(head.commit.hash)[1:]) if self._open else set()
        for (case, measure, since), commit in self._open.items():
            if case not in cases or commit not in earlier:
                continue
            with contextlib.suppress(BuildError):  # it then stays open
                check = self._compare(executor, (case, measure, since), head)
                if check.verdict in RECOVERED:
                    yield case, check

    def _compare(self, executor: ProcessExecutor, question: Question, head: Build) -> MeasureCheck:
        case, measure, since = question
        fresh, terms = Measurement(Task(case, measure)), Terms(Rule(1))
        following_up.decide(executor, (self._build(since), head), [fresh], terms.rule, of=1)
        verdict = judging.of_fresh(fresh, terms).verdict
        return _check(measure, since, replace(rows.change(fresh), verdict=verdict))

    def _build(self, commit: str) -> Build:
        repository = self._context.project.repository
        return self._context.environment.builder.build(Commit(repository, commit))

    def _note(self, commit: str, case: Case, check: MeasureCheck) -> None:
        question = case, check.measure, check.since
        self._open.pop(question, None)
        self._undecided.pop(question, None)
        if check.verdict == Verdict.SLOWER:
            self._open[question] = commit
        elif check.verdict == Verdict.UNDECIDED:
            self._undecided[question] = commit


def _check(measure: Measure, since: str, result: Change) -> MeasureCheck:
    return MeasureCheck(measure, since, result.verdict, result.base or 0, result.head or 0)
