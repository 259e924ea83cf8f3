"""Where the nominees miss a changed branch: the other cases that are likeliest to take it."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from ..changes.source import split
from ..changes.statements import Statement, Statements
from ..suite.cases import Case
from .footprints import Footprints
from .selector import Selector

SHORTEST_WORD = 4


class Reserves:
    def __init__(self, selector: Selector, known: Footprints, statements: Statements) -> None:
        self._selector = selector
        self._known = known
        self._statements = statements

    def ranked(
        self,
        executed: Collection[int],
        diluted: Collection[int],
        traced: Collection[Case],
        fits: Callable[[Case], bool],
    ) -> list[Case]:
        """The edits take turns, and so do the benchmarks that run each. Constants' readers follow.

        Cases with workers take seconds, so they are tried only for a function that no other runs,
        or where such a case has `diluted` a statement.
        """
        places: dict[Case, tuple[bool, int]] = {}
        for function, own in self._statements.by_function.items():
            probes = own.difference(executed)
            missed = [each for p in probes if not (each := self._statements.changed[p]).raises]
            if not (sought := missed or self._lone_conditions(own.intersection(executed))):
                continue
            users = [case for case in self._selector.users_of(function) if not case.compiles]
            if not missed:
                users = [case for case in users if not self._selector.is_costly(case)]
            elif own.isdisjoint(diluted):
                users = [case for case in users if not case.multiprocess] or users
            words = frozenset[str]().union(*(each.words for each in sought))
            for turn, case in enumerate(filter(fits, self._by_promise(users, words, traced))):
                place = function in self._statements.readers, turn
                places[case] = min(place, places.get(case, place))
        return sorted(places, key=places.__getitem__)

    def _lone_conditions(self, ran: Collection[int]) -> list[Statement]:
        """The rewritten ones, if nothing else has run. They may decide other data anew."""
        changed = self._statements.changed
        if not all(changed[probe].only_decides for probe in ran):
            return []
        return [changed[probe] for _, probe in self._statements.rewritten.values() if probe in ran]

    def _by_promise(
        self, users: Sequence[Case], words: frozenset[str], traced: Collection[Case]
    ) -> list[Case]:
        """First those that call, or are named for, what the branch names, if few others are."""
        parts = parts_of(words)
        hints = {
            case: (words & self._called(case)) | (parts & parts_of([case.name])) for case in users
        }
        holders = Counter(hint for found in hints.values() for hint in found)
        tried = {hint for case in users if case in traced for hint in hints[case]}
        promise = {c: sum(1 / holders[hint] for hint in hints[c] - tried) for c in users}
        kin, turns = Counter[str](), {}
        for case in sorted(
            users, key=lambda c: (c not in traced, self._selector.seconds[c], c.name)
        ):
            kin[case.family] += 1
            turns[case] = kin[case.family]
        return sorted(turns, key=lambda case: (-promise[case], turns[case]))

    def _called(self, case: Case) -> frozenset[str]:
        footprint = self._known.best(case)
        return _bare_names(footprint.functions) if footprint else frozenset()


def parts_of(names: Iterable[str]) -> set[str]:
    """The words of `max_priority` and of `MaxPriority`, in small letters."""
    words = re.findall(r"[A-Z]?[a-z]+", " ".join(names))
    return {word.lower() for word in words if len(word) >= SHORTEST_WORD}


@functools.cache
def _bare_names(functions: frozenset[str]) -> frozenset[str]:
    return frozenset(part for name in functions for part in split(name)[1].split("."))
