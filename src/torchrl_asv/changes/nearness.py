"""Which functions may lead to a given one, by the names in the source. It guides retracing."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from .source import MODULE, Source, owner_of, split

MOST_STEPS = 4


class Nearness:
    def __init__(self, source: Source, known: Collection[str]) -> None:
        """`known` are the functions of some footprints, which may be of other revisions."""
        self._source = source
        self._known = known

    def to(self, functions: Iterable[str]) -> dict[str, int]:
        """Known functions by their number of steps. A path ends at the first known one."""
        steps = dict.fromkeys(functions, 0)
        frontier = list(steps)
        for step in range(1, MOST_STEPS + 1):
            owners = dict.fromkeys(map(owner_of, frontier))
            found = {near for owner in owners for near in self._neighbours(owner)} - steps.keys()
            steps |= dict.fromkeys(found, step)
            frontier = [function for function in found if function not in self._known]
        return {function: step for function, step in steps.items() if function in self._known}

    def _neighbours(self, owner: str) -> Iterable[str]:
        """Of a class or a plain function: what names it, its kin, and what it may have replaced."""
        path, name = split(owner)
        for kin in self._source.descendants.get(owner, [owner]):
            yield from self._source.methods.get(kin, ())
            yield from self._source.namers.get(kin, ())
            yield from self._gone.get(split(kin)[1], ())
        if owner not in self._known_owners:
            yield from self._gone.get(path, ())
            yield from self._gone.get(path.rpartition("/")[0], ())
        if name == MODULE:
            yield f"{path.rpartition('/')[0]}/__init__.py::{MODULE}"

    @cached_property
    def _known_owners(self) -> set[str]:
        return set(map(owner_of, self._known))

    @cached_property
    def _gone(self) -> dict[str, list[str]]:
        """Known functions that this source lacks, by their class's name and where they were."""
        found, source = defaultdict(list), self._source
        for function in self._known:
            path, name = split(owner_of(function))
            if function not in source.functions and name != MODULE:
                found[name].append(function)
                found[path if path in source.files else path.rpartition("/")[0]].append(function)
        return found
