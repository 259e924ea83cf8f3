"""Footprints: the functions that each case runs. Their files, and which are still valid."""

import dataclasses
import itertools
import re
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from ..changes.source import MODULE, Source, split
from ..suite.cases import Case
from ..support.atomic import replace_text
from ..support.console import say
from ..support.hashing import digest

# In the suite's folder.
SHIPPED = "footprints.json"
# Of the maps that earlier runs made, so many are read. Each holds those before it too.
RECENT_MAPS = 3
# Skips that no other revision would end.
LASTING = ("package absent", "device absent")


@dataclass
class Footprint:
    # Of the case.
    version: str
    # All that it runs or imports, and those of them that its timed calls or its workers run.
    functions: frozenset[str]
    timed: frozenset[str] = frozenset()
    # The percentage of a timed call that is spent in a function and below it, from 1.
    shares: Mapping[str, int] = field(default_factory=dict)
    # Why the case skips. Only the suite's own functions are then kept.
    skipped: str = ""
    # Of the code that it was traced on.
    stamp: str = ""


class Footprints:
    """The footprints on one Build. Until a case is traced there, one from elsewhere is a guide."""

    def __init__(
        self,
        source: Source,
        file: Path | None,
        guides: Sequence[Mapping[str, Footprint]],
        conditions: str,
    ) -> None:
        """New ones go to `file`, named for the Build. `conditions` names the environment.

        `guides` are other maps, the newest first. The last is the shipped one. Without a `file`
        there is no Build, and the guides are all that is known.
        """
        self.source = source
        self.failures: dict[Case, str] = {}
        self._has_news = False
        self._file = file
        self._conditions = conditions
        self._own = read(file) if file else {}
        self._maps = [self._own, *guides]
        self._current: dict[Case, Footprint | None] = {}
        self._guides: dict[Case, Footprint | None] = {}
        # The cases that keep their guides, since tracing has no more to show.
        self._settled: set[Case] = set()

    def current(self, case: Case) -> Footprint | None:
        """Its footprint from this Build, or from one with the same code as far as it runs."""
        if not self._file:
            return None
        if case not in self._current:
            valid = (f for f in self._known(case) if f.stamp == self._stamp(f))
            self._current[case] = next(valid, None)
        return self._current[case]

    def best(self, case: Case) -> Footprint | None:
        """Its valid footprint, or else an old one. None for a case that could not be traced."""
        if case in self.failures:
            return None
        if case not in self._guides:
            guides = sorted(self._known(case), key=lambda footprint: bool(footprint.skipped))
            self._guides[case] = self._relocated(guides[0]) if guides else None
        return self.current(case) or self._guides[case]

    def is_settled(self, case: Case) -> bool:
        no_more_to_learn = not self._file or case in self.failures or case in self._settled
        return no_more_to_learn or bool(self.current(case))

    def learn(self, case: Case, found: Footprint | str | None) -> None:
        """Its footprint; or why it has none; or None if only this Build cannot show it."""
        if found is None:
            self._settled.add(case)
        elif isinstance(found, str):
            self.failures[case] = found
        else:
            found.stamp = self._stamp(found)
            self._current[case] = self._own[case.name] = found
            self._has_news = True

    def amend(self, case: Case, probed: Set[str], runs: Set[str], in_calls: Set[str]) -> None:
        """Of the `probed` functions, it is seen to run these. Its old footprint has the rest."""
        if (old := self.best(case)) and not self.current(case):
            self._settled.add(case)
            self._guides[case] = dataclasses.replace(
                old,
                functions=(old.functions - probed) | runs,
                timed=(old.timed - probed) | in_calls,
            )

    def save(self) -> None:
        if self._file and self._has_news:
            write(self._file, ChainMap(self._own, *map(dict, self._maps[1:-1])))
            self._has_news = False

    def _relocated(self, footprint: Footprint) -> Footprint:
        """With the functions that have moved since at their new places."""
        gone = footprint.functions - self.source.functions.keys()
        places = {name: place for name in gone if (place := self.source.relocated(name)) != name}
        if not places:
            return footprint
        return dataclasses.replace(
            footprint,
            functions=frozenset(places.get(name, name) for name in footprint.functions),
            timed=frozenset(places.get(name, name) for name in footprint.timed),
            shares={places.get(name, name): share for name, share in footprint.shares.items()},
        )

    def _known(self, case: Case) -> list[Footprint]:
        found = (known.get(case.name) for known in self._maps)
        return [f for f in found if f and f.version == case.version]

    def _stamp(self, footprint: Footprint) -> str:
        source = self.source
        imported = [split(name)[0] for name in sorted(n for n in footprint.timed if MODULE in n)]
        # Another Build may have the API whose absence made the case skip.
        only_here = footprint.skipped and not footprint.skipped.startswith(LASTING)
        return digest(
            self._conditions,
            self._file.name if only_here and self._file else "",
            source.stamp(footprint.functions),
            [source.module(path).imports for path in imported],
        )


class _Row(msgspec.Struct, omit_defaults=True):
    """Functions are numbered. Sets of them are written as ranges: `0-12,15`."""

    version: str
    stamp: str
    functions: str
    timed: str = ""
    shares: dict[int, int] = {}
    skipped: str = ""


class _Map(msgspec.Struct):
    format: Literal[1]
    checksum: str
    functions: list[str]
    cases: dict[str, _Row]

    def sum(self) -> str:
        return digest(self.functions, msgspec.json.encode(self.cases).decode())


def write(path: Path, footprints: Mapping[str, Footprint]) -> None:
    users = defaultdict(list)
    for place, footprint in enumerate(footprints.values()):
        for function in footprint.functions:
            users[function].append((place, function in footprint.timed))
    # Functions that run together are neighbours, which keeps the ranges few.
    numbers = {name: n for n, name in enumerate(sorted(users, key=lambda f: (users[f], f)))}

    def ranges(functions: Iterable[str]) -> str:
        places = enumerate(sorted(numbers[function] for function in functions))
        runs = ([n for _, n in run] for _, run in itertools.groupby(places, lambda p: p[1] - p[0]))
        return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)

    rows = {
        name: _Row(
            *(f.version, f.stamp, ranges(f.functions), ranges(f.timed)),
            shares=dict(sorted((numbers[known], share) for known, share in f.shares.items())),
            skipped=f.skipped,
        )
        for name, f in footprints.items()
    }
    whole = _Map(1, "", list(numbers), rows)
    whole.checksum = whole.sum()
    text = msgspec.json.encode(whole).decode()
    replace_text(path, re.sub(r'(},|,(?="\w+/))"', r'\1\n"', text) + "\n")


def read(path: Path) -> dict[str, Footprint]:
    try:
        whole = msgspec.json.decode(path.read_bytes(), type=_Map)
        if whole.checksum != whole.sum():
            raise ValueError("its checksum differs")
    except FileNotFoundError:
        return {}
    except (ValueError, msgspec.DecodeError) as error:
        say(f"{path} is damaged ({error}), so its cases are traced again.")
        return {}

    def named(ranges: str) -> frozenset[str]:
        runs = (run.split("-") for run in ranges.split(",") if run)
        return frozenset().union(*(whole.functions[int(r[0]) : int(r[-1]) + 1] for r in runs))

    return {
        name: Footprint(
            *(row.version, named(row.functions), named(row.timed)),
            shares={whole.functions[number]: share for number, share in row.shares.items()},
            skipped=row.skipped,
            stamp=row.stamp,
        )
        for name, row in whole.cases.items()
    }
