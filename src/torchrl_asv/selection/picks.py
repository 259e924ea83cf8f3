"""Which of the traced cases are timed, and which of those may stand for the others."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..suite.cases import Case
from .contacts import NEGLIGIBLE, Contact, Sign
from .selection import Selection
from .selector import OUTWEIGHED

# For each edit.
ALWAYS_TIMED = 3


@dataclass
class Candidates:
    """What the pass has shown so far."""

    # About how long each case takes to compare, and those that are known to take long.
    seconds: Mapping[Case, float] = field(default_factory=dict)
    slow: Collection[Case] = ()
    # The cases that the map has chosen, and those still to be traced, each with its edits.
    nominated: dict[Case, list[str]] = field(default_factory=dict)
    waiting: dict[Case, list[str]] = field(default_factory=dict)
    # By the map: the percentage of a case's call that is spent in a changed function.
    shares: Mapping[Case, float] = field(default_factory=dict)
    # Of all that were traced. Some were only tried, in search of a branch.
    contacts: dict[Case, Contact] = field(default_factory=dict)
    # Those that may be checked for graph breaks.
    compiled: list[Case] = field(default_factory=list)
    # Those whose timing has begun.
    timed: set[Case] = field(default_factory=set)

    def to_time(self) -> list[Case]:
        """The likeliest to have changed go first."""
        meeting = [
            case
            for case, contact in self.contacts.items()
            if not contact.cleared and (case in self.nominated or not case.compiles)
        ]
        chosen = {case for case in meeting if self._needs_pairs(case)}
        chosen |= self.timed
        by_edit = defaultdict(list)
        for case in meeting:
            for edit in self.contacts[case].edits:
                by_edit[edit].append(case)
        for edit, cases in by_edit.items():
            cases.sort(key=lambda case: self._rank(case, edit, chosen))
            steady = [case for case in cases if not case.erratic]
            chosen.update(self._with_one_slow(steady, edit)[:ALWAYS_TIMED])
        met = self.marks_of(chosen)
        shown = {sign for case in chosen for sign in self.contacts[case].signs}
        for case in sorted(meeting, key=lambda case: self._rank(case, None, chosen)):
            contact = self.contacts[case]
            adds = not (contact.marks <= met and contact.signs <= shown)
            if adds or (case in self.nominated and not contact.marks):
                chosen.add(case)
                met |= contact.marks
                shown |= contact.signs
        return sorted(chosen, key=self.urgency)

    def meeting(self) -> list[Case]:
        """Those that are timed, and those that they may stand for."""
        needed = set(self.to_time())
        return [
            case
            for case, contact in self.contacts.items()
            if case in needed or (case in self.nominated and not contact.cleared)
        ]

    def because(self, case: Case) -> list[str]:
        """The edits that it is seen to meet, or else those that it was nominated for."""
        seen = self.contacts[case].edits if case in self.contacts else []
        return seen or self.nominated.get(case) or self.waiting.get(case, [])

    def covered_by(self, timed: Collection[Case]) -> set[int]:
        """The statements that these execute, and the conditions that were seen to cost nothing."""
        contacts = (each for case, each in self.contacts.items() if case in timed or each.cleared)
        return set[int]().union(*(each.executed | each.imported for each in contacts))

    def left_out(self, selection: Selection, chosen: Collection[Case]) -> list[Case]:
        """The other cases that run a changed function, unless their traces clear them."""
        cleared = {case for case, contact in self.contacts.items() if contact.cleared}
        return [case for case in selection.left_out if case not in chosen and case not in cleared]

    def to_check_for_breaks(self) -> list[Case]:
        """Even a condition that costs nothing can break a graph."""
        return [case for case in self.compiled if self.contacts[case].marks]

    def marks_of(self, cases: Collection[Case]) -> set[int | str]:
        return set[int | str]().union(*(self.contacts[case].marks for case in cases))

    def can_wait(self, case: Case) -> bool:
        """Whether it is slow and unlikely to have changed. A further trace may replace it."""
        contact = self.contacts[case]
        is_slight = contact.largest_share <= NEGLIGIBLE
        is_alarming = any(sign in (Sign.SLOWER, Sign.BREAKS) for _, sign in contact.signs)
        return case in self.slow and is_slight and not (contact.costs_more or is_alarming)

    def urgency(self, case: Case) -> tuple[bool, float, float]:
        contact = self.contacts[case]
        return not contact.costs_more, -_order_of(contact.largest_share), -self.shares.get(case, 0)

    def _with_one_slow(self, cases: Sequence[Case], edit: str) -> list[Case]:
        """Of the slow cases that spend next to nothing in the edit, one shows its far effects."""

        def share(case: Case) -> float:
            return self.contacts[case].shares.get(edit, 0)

        slight = [c for c in cases if c in self.slow and share(c) <= NEGLIGIBLE]
        most = max(map(share, slight), default=0)
        kept = next((case for case in slight if share(case) >= most / OUTWEIGHED), None)
        return [case for case in cases if case == kept or case not in slight]

    def _needs_pairs(self, case: Case) -> bool:
        contact = self.contacts[case]
        return contact.costs_more or (
            contact.differs and case in self.nominated and not case.erratic
        )

    def _rank(self, case: Case, edit: str | None, chosen: Collection[Case]) -> tuple[object, ...]:
        """By its share in the edit. Of like shares, the one that costs least to time goes first."""
        contact = self.contacts[case]
        share = contact.shares.get(edit, 0) if edit else contact.largest_share
        return (
            case.erratic,
            -_order_of(share),
            edit not in contact.runs,
            case not in chosen,
            contact.has_workers,
            -_order_of(self.shares.get(case, 0) / 100),
            self.seconds.get(case, 0),
            case.name,
        )


def _order_of(share: float) -> int:
    """How many times the negligible share must double to reach it."""
    return max(0, math.ceil(math.log2(min(max(share, NEGLIGIBLE), 1) / NEGLIGIBLE)))
