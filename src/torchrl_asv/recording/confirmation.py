"""Before anyone is told of a new regression, fresh pairs confirm it and a search narrows it."""

from collections.abc import Sequence

from ..bisection.bisect import Kind
from ..engine.context import RunContext
from ..find.bisecting import Request, bisecting
from ..git.repository import Commit
from ..history import analysis
from ..history.cells import Check
from ..history.regressions import Regression, State, by_cause
from ..stats.rule import Verdict
from ..suite.cases import Case
from ..support.clock import clock
from ..support.console import say
from ..support.errors import Error, MachineError
from .recorder import Recorder

# A search stores points, which may leave another case's step in the rest of the range.
PASSES = 3
SEARCH = "search"


class Confirmation:
    def __init__(self, context: RunContext, recorder: Recorder) -> None:
        self._context = context
        self._recorder = recorder
        self._cases = {case.name: case for case in context.project.runnable()}
        # The cases and spans of this run's checks. One that stays undecided waits for the next run.
        self._tried: set[tuple[str, str, str]] = set()

    def run(self, deadline: float) -> None:
        for _ in range(PASSES):
            if not (groups := self._unchecked()):
                return
            for group in groups:
                if clock.now() > deadline:
                    say("The time is used up. The next run confirms the steps that are left.")
                    return
                self._check(group)

    def _unchecked(self) -> list[list[Regression]]:
        """Those of one cause need one confirmed case. New ones go before undecided ones."""
        store, machine = self._recorder.store, self._recorder.machine
        with store.locked():
            found = analysis.analyse(self._context.project, store, machine=machine)
        ours = (
            each
            for each in found.regressions
            if each.shift.line.environment == self._context.environment.name
            and each.state == State.OPEN
            and each.shift.case in self._cases
        )
        groups = (g for g in by_cause(ours) if not any(each.shift.confirmed for each in g))
        untried = ([each for each in group if _key(each) not in self._tried] for group in groups)
        return sorted(filter(None, untried), key=lambda group: group[0].shift.check is not None)

    def _check(self, group: Sequence[Regression]) -> None:
        cases = [self._cases[each.shift.case] for each in group]
        lead = cases[0]
        old, new = group[0].shift.hashes
        self._tried.add(_key(group[0]))
        say(f"Confirming the {group[0].shift.kind} of {lead.name} in {old[:8]}..{new[:8]}")
        request = Request(f"{old}..{new}", lead.name, machine=self._recorder.machine)
        try:
            with bisecting(self._context, request, [lead]) as bisection:
                report = bisection.run()
                bisection.journal.discard()
        except MachineError:
            raise
        except Error as error:
            say(f"It could not be checked: {error}")
            return self._mark(old, new, lead, Verdict.UNDECIDED)
        say(report.summary)
        verdict = report.overall.verdict if report.overall else Verdict.UNDECIDED
        for culprit in (c for c in report.culprits if c.kind != Kind.BROKEN):
            self._measure(culprit.after, cases)
            self._measure(culprit.until, cases)
            self._mark(culprit.after, culprit.until, lead, Verdict.SLOWER)
        # Then one of these points was off. A case that does not run now keeps what it has.
        if report.overall and verdict != Verdict.SLOWER:
            self._measure(old, [lead], again=True)
            self._measure(new, [lead], again=True)
        return self._mark(old, new, lead, verdict)

    def _measure(self, known: str, cases: Sequence[Case], again: bool = False) -> None:
        stored = self._recorder.stored
        cells = stored.cells(stored.record(known), cases)
        if wanted := [case for case in cases if again or case not in cells]:
            why = {case: (case in cells and cells[case].why) or SEARCH for case in wanted}
            self._recorder.measure(Commit(self._context.project.repository, known), wanted, why)

    def _mark(self, since: str, until: str, case: Case, verdict: Verdict) -> None:
        record = self._recorder.stored.record(until)
        if record and (cell := self._recorder.stored.cells(record, [case]).get(case)):
            cell.add_check(Check(verdict, since))
            self._recorder.keep(record)


def _key(regression: Regression) -> tuple[str, str, str]:
    return regression.shift.case, *regression.shift.hashes
