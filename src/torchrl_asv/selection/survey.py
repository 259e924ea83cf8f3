"""The one pass over a change's candidates. It traces them on both sides, a stretch at a time."""

import contextlib
import itertools
import math
from collections.abc import Collection, Sequence

from ..builds.builder import Build
from ..changes.change import Edit
from ..changes.source import split
from ..changes.statements import BASE, HEAD, Statements
from ..engine.context import RunContext
from ..engine.outcomes import FailedError
from ..engine.tracing import CaseTrace, Phase
from ..suite.cases import OWN, Case
from ..support.clock import clock
from . import contacts, large, reserves, shards, waits
from .contacts import TIMED, Contact
from .footprints import Footprints
from .picks import Candidates
from .selector import Selector
from .tracing import Tracer, footprint_of

# The search for statements that no candidate executes: so many cases at once, and at least so many
# in all. After those it ends at this cost. Costly cases have their own count.
SEARCHED_AT_ONCE, FEWEST_SEARCHED, SEARCH_SECONDS = 8, 8, 6
MOST_COSTLY_SEARCHED, MOST_COSTLY_IF_DILUTED = 2, 8


class Survey(contextlib.AbstractContextManager["Survey"]):
    """The map of footprints only nominates. What a case meets is taken from its trace."""

    def __init__(
        self,
        context: RunContext,
        builds: Sequence[Build],
        cases: Sequence[Case],
        edits: Sequence[Edit],
        statements: Statements,
        known: Sequence[Footprints],
    ) -> None:
        """`known` are base's footprints and head's."""
        self.statements = statements
        self.edits = edits
        self.known = known
        self._builds = builds
        self._tracer = Tracer(
            context, dict(enumerate(builds)), cases, statements, self._wants_functions
        )
        self._cases = cases
        self._scratch = {case for case in context.project.suite.cases if case.set == OWN}
        self._durations = shards.durations(context.project.suite)
        self._elsewhere = set(context.project.runnable()).difference(cases)
        self._selector = Selector(cases, known[BASE], self._durations, self._elsewhere)
        self._traces: dict[Case, CaseTrace] = {}
        self._searched: list[Case] = []
        self._search_seconds = 0.0
        self._reserves = reserves.Reserves(self._selector, known[BASE], statements)
        self.candidates = Candidates(self._selector.seconds, self._selector.slow)
        self._take_stock()

    def __exit__(self, *_: object) -> None:
        try:
            self._tracer.__exit__()
        finally:
            self._take_stock()
            for footprints in self.known:
                footprints.save()

    def nominees_among(self, cases: Sequence[Case]) -> list[Case]:
        """What the map says of any shard's cases."""
        if cases is self._cases:
            return list(self.selection.chosen)
        elsewhere = self._elsewhere.union(self._cases).difference(cases)
        selector = Selector(cases, self.known[BASE], self._durations, elsewhere)
        return list(selector.select(self.edits).chosen)

    def advance(self, seconds: float = math.inf) -> None:
        """Trace for about that long, or until only cases with workers are left after others."""
        until, traced = clock.now() + seconds, len(self._traces)
        while (batch := self._next) and clock.now() < until:
            had_others = len(self._traces) > traced and not self._tracer.needs_machine(self._last)
            if seconds < math.inf and had_others and self._tracer.needs_machine(batch[0]):
                return
            started, is_search = clock.now(), batch[0] not in self._nominees
            for trace in self._tracer.trace(batch, lambda: clock.now() < until, is_search):
                self._learn(trace)
            if is_search:
                self._searched += [case for case in batch if case in self._traces]
                self._search_seconds += clock.now() - started
            self._take_stock()

    def probed_builds(self) -> Sequence[Build]:
        return self._tracer.builds()

    def scales_among(self, cases: Collection[Case]) -> dict[Case, int]:
        return large.scales(self._traces, self.candidates.contacts, cases)

    def timed_names(self) -> set[str]:
        """The qualified names of the functions that cases time on either side."""
        cases = (*self._cases, *self._elsewhere)
        known = (found for side in self.known for case in cases if (found := side.best(case)))
        return {split(name)[1] for name in set[str]().union(*(each.timed for each in known))}

    @property
    def _last(self) -> Case:
        return next(reversed(self._traces))

    def _wants_functions(self, case: Case) -> bool:
        """Where probes cannot tell: for a case without a footprint, or near an edit with none."""
        base = self.known[BASE]
        unprobed = [edit for edit in self.edits if edit.name not in self.statements.probed]
        if case.set == OWN and case not in self._scratch:  # its footprint holds for one commit only
            return any(edit.reaches for edit in unprobed)
        if not (footprint := base.best(case)) or footprint.skipped:
            return True
        return not base.current(case) and any(self._selector.may_meet(case, e) for e in unprobed)

    def _learn(self, trace: CaseTrace) -> None:
        case, statements = trace.case, self.statements
        self._traces[case] = trace
        for side, known, build in zip(trace.sides, self.known, self._builds, strict=True):
            if side.records and not known.current(case):
                found = footprint_of(case, side, known.source)
                # Without its extension, a case may fail for the lack of that alone.
                known.learn(case, None if isinstance(found, str) and not build.compiled else found)
            elif side.problem:
                known.learn(case, None)
            else:
                runs = contacts.entered_by(side, statements, set(Phase) - {Phase.IMPORT})
                known.amend(
                    case, statements.probed, runs, contacts.entered_by(side, statements, TIMED)
                )

    def _take_stock(self) -> None:
        """Choose anew, by what the traces have added to the map."""
        selection = self.selection = self._selector.select(self.edits)
        selection.notes += waits.notes(self._traces.values(), self.statements.changed)
        found = self.candidates
        found.nominated |= {c: e for c, e in selection.chosen.items() if c not in selection.unsure}
        found.shares = selection.shares
        found.contacts = {
            case: self._contact(trace)
            for case, trace in self._traces.items()
            if case in selection.chosen or case in found.nominated or not _fails_on_base(trace)
        }
        found.compiled = [case for case in selection.traced if case in found.contacts]
        wanted = [
            *found.nominated,
            *selection.chosen,
            *filter(self._selector.is_staple, selection.doubtful),
        ]
        wanted = sorted(dict.fromkeys(wanted), key=lambda case: -selection.shares.get(case, 0))
        self._nominees = [c for c in (*wanted, *selection.traced) if c not in self._traces]
        for case in selection.unsure.intersection(self._traces):
            found.nominated[case] = selection.chosen[case]
        self._next = self._batch(alone=False) or self._batch(alone=True)
        found.waiting = {c: selection.chosen.get(c, []) for c in (*self._nominees, *self._next[:1])}

    def _batch(self, alone: bool) -> list[Case]:
        """The nominees of that kind; or else some that may execute what no case has so far."""

        def fits(case: Case) -> bool:
            return case not in self._traces and self._selector.is_costly(case) == alone

        if nominees := [c for c in self._nominees if self._tracer.needs_machine(c) == alone]:
            return nominees
        done = sum(self._selector.is_costly(case) == alone for case in self._searched)
        met = self.candidates.contacts.values()
        executed = set[int]().union(*(each.executed - each.diluted for each in met))
        diluted = set[int]().union(*(each.diluted for each in met)) - executed
        if alone and done >= (MOST_COSTLY_IF_DILUTED if diluted else MOST_COSTLY_SEARCHED):
            return []
        if not alone and done >= FEWEST_SEARCHED and self._search_seconds > SEARCH_SECONDS:
            return []
        ranked = self._reserves.ranked(executed, diluted, self._traces.keys(), fits)
        near = filter(fits, self.selection.doubtful)
        in_turns = itertools.chain(*itertools.zip_longest(ranked, near))
        ranked = list(dict.fromkeys(filter(None, in_turns)))
        return ranked[: 1 if alone else SEARCHED_AT_ONCE]

    def _contact(self, trace: CaseTrace) -> Contact:
        case, statements = trace.case, self.statements
        sides = self.known if trace.sides[HEAD].records else self.known[:1]
        footprints = [each for known in sides if (each := known.best(case))]
        functions = frozenset[str]().union(*(each.functions for each in footprints))
        timed = frozenset[str]().union(*(each.timed for each in footprints))
        on_import = {
            statements.functions[probe]
            for side in trace.sides
            for probe in contacts.executed_by(side, statements, [Phase.IMPORT])
            if not statements.changed[probe].only_decides
        }
        reached, near_new = {}, False
        for edit in self.edits:
            hit = edit.reaches & functions
            if edit.name in statements.probed:
                near_new |= bool(hit) and edit.adds_or_removes_method
                # What it computes on import is a constant to those who read it.
                hit = hit - {edit.name} if edit.name in on_import else set()
            elif not hit and edit.name in self.selection.chosen.get(case, ()):
                reached[edit.name] = True
            if hit:
                reached[edit.name] = bool(hit & timed)
        found = contacts.contact_of(trace, statements, reached, near_new)
        # The user has asked for a scratch file, and would like to know a new benchmark's time.
        asked_for = case in self._scratch or (case.set == OWN and trace.sides[BASE].problem)
        if asked_for or case in self.selection.unsure:
            found.cleared, found.differs = "", True
        found.runs += [e.name for e in self.edits if not e.read_by_changes.isdisjoint(found.edits)]
        found.runs = list(dict.fromkeys(found.runs))
        return found


def _fails_on_base(trace: CaseTrace) -> bool:
    """Such a case can show no slowdown, so it is no use to have tried it."""
    return isinstance(trace.sides[BASE].problem, FailedError)
