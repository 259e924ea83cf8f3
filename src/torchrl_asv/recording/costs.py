"""A scheduled run's look at measures: each commit beside the one before it, as in a comparison."""

import contextlib
from collections.abc import Iterator, Sequence

from ..builds.builder import Build
from ..comparison import following_up, rows
from ..engine.context import RunContext
from ..engine.executor import ProcessExecutor
from ..engine.policies import Judge, UntilCount
from ..engine.progress import measure
from ..engine.sampler import Measurement
from ..git.repository import Commit
from ..history.cells import MeasureCheck
from ..history.measures import RECOVERED
from ..history.series import StoredSeries
from ..report.model import CaseResult
from ..stats.measures import Measure
from ..stats.rule import PAIRS_FOR_SAME, Rule, Verdict
from ..suite.cases import Case
from ..support.console import count, say
from ..support.errors import BuildError

Finding = tuple[Case, MeasureCheck]


class CostChecks:
    def __init__(self, context: RunContext, stored: StoredSeries, cases: Sequence[Case]) -> None:
        self._context = context
        # The commit of each worse measure that has not recovered, by its case, measure and base.
        self._open: dict[tuple[Case, Measure, str], str] = {}
        checks = [
            (record.commit, case, check)
            for record in stored.newest_first()
            for case, cell in stored.cells(record, cases).items()
            for check in cell.measures
        ]
        for commit, case, check in reversed(checks):
            self._note(commit, case, check)

    def of_commit(
        self, base: Build, head: Build, affected: Sequence[Case], traced: Sequence[Case]
    ) -> list[Finding]:
        """The measures that the commit makes worse, and the open ones that it mends."""
        if not (cases := [*affected, *traced]):
            return []
        say(f"Checking the other costs of {count(len(cases), 'case')}")
        with ProcessExecutor(self._context, cases) as executor:
            found = [*self._recovered(executor, head, cases)]
            found += self._worse(executor, (base, head), affected, traced)
        for case, check in found:
            self._note(head.commit.hash, case, check)
        return found

    def _worse(
        self,
        executor: ProcessExecutor,
        builds: Sequence[Build],
        affected: Sequence[Case],
        traced: Sequence[Case],
    ) -> Iterator[Finding]:
        by_name = {case.name: case for case in (*affected, *traced)}
        judge = Judge(Rule(len(by_name)))
        own = [Measurement(case) for case in affected]
        looks = [Measurement(case.under(Measure.GRAPH_BREAKS)) for case in traced]
        executor.with_costs = True
        for group, pairs in ((own, PAIRS_FOR_SAME), (looks, 1)):
            if group:
                measure(executor, builds, group, UntilCount(judge, pairs))
        results = {m: CaseResult(name=m.case.name, verdict=Verdict.UNDECIDED) for m in own + looks}
        follow_up = following_up.FollowUp(executor, builds, judge.rule, results, lambda *_: False)
        follow_up.run()
        for case, result in follow_up.worse.items():
            assert case.measure and result.base is not None and result.head is not None
            values = result.verdict, result.base, result.head
            yield by_name[case.name], MeasureCheck(case.measure, builds[0].commit.hash, *values)

    def _recovered(
        self, executor: ProcessExecutor, head: Build, cases: Sequence[Case]
    ) -> Iterator[Finding]:
        repository = head.commit.repository
        earlier = set(repository.hashes(head.commit.hash)[1:]) if self._open else set()
        for (case, name, since), commit in self._open.items():
            if case not in cases or commit not in earlier:
                continue
            with contextlib.suppress(BuildError):  # it then stays open
                old = self._context.environment.builder.build(Commit(repository, since))
                measurement = Measurement(case.under(name))
                judge = Judge(Rule(following_up.SHARERS))
                following_up.decide(executor, (old, head), [measurement], judge)
                if (row := rows.values(measurement))["verdict"] in RECOVERED:
                    yield case, MeasureCheck(name, since, row["verdict"], row["base"], row["head"])

    def _note(self, commit: str, case: Case, check: MeasureCheck) -> None:
        if check.verdict == Verdict.SLOWER:
            self._open[case, check.measure, check.since] = commit
        else:
            self._open.pop((case, check.measure, check.since), None)
