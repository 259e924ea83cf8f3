"""What is stored for one machine and environment. Only the files that a question needs are read."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..git.repository import Repository
from ..suite.cases import Case
from .cells import Cell, Reference
from .record import Record
from .store import PREFIX, Store

# An interrupted commit is among so many of the newest, or of those written last.
RECENT_FILES = 3


class StoredSeries:
    """Of the cases' present versions."""

    def __init__(
        self, store: Store, machine: str, environment: str, repository: Repository
    ) -> None:
        self._store = store
        self._repository = repository
        self._machine = machine
        self._environment = environment
        self._references: dict[Case, Reference | None] = {}
        # The references that the repository lacks, for the cases that have no other.
        self.lost: dict[Case, Reference] = {}

    def record(self, commit: str) -> Record | None:
        return self._read(self._store.path(self._machine, commit, self._environment))

    def cells(self, record: Record | None, cases: Sequence[Case]) -> dict[Case, Cell]:
        found = {}
        for case in cases:
            row = record.rows.get(case.family) if record else None
            if row and row.version == case.benchmark["version"]:
                cell = row.cells.get(case.combination)
                if cell and cell.recipe == case.recipe:
                    found[case] = cell
        return found

    def unfinished(self) -> list[str]:
        """The commits whose measuring was interrupted."""
        present = filter(Path.exists, self._files)
        written = sorted(present, key=lambda path: -path.stat().st_mtime_ns)
        records = map(self._read, {*self._files[:RECENT_FILES], *written[:RECENT_FILES]})
        return [record.commit for record in records if record and record.about.get("unfinished")]

    def newest_first(self) -> Iterator[Record]:
        self.__dict__.pop("_files", None)
        return filter(None, map(self._read, self._files))

    def references(self, cases: Sequence[Case], *, thorough: bool = False) -> dict[Case, Reference]:
        """Unless `thorough`, a case is taken to have none when its newest result has none."""
        sought = [case for case in cases if case.timed and case not in self._references]
        for path in self._files if sought else ():
            if not _may_hold(path, sought):
                continue
            cells = self.cells(self._read(path), sought)
            self.learn(cells)
            given_up = () if thorough else [case for case in cells if case not in self.lost]
            sought = [c for c in sought if c not in self._references and c not in given_up]
            if not sought:
                break
        self._references |= dict.fromkeys(sought)
        return {case: known for case in cases if (known := self._references.get(case))}

    def learn(self, cells: dict[Case, Cell]) -> None:
        has = functools.cache(self._repository.has)
        for case, cell in cells.items():
            if cell.reference and has(cell.reference.commit):
                self._references[case] = cell.reference
                self.lost.pop(case, None)
            elif cell.reference:
                self.lost.setdefault(case, cell.reference)

    @functools.cached_property
    def _files(self) -> list[Path]:
        """The newest commit's first."""
        order = {known[:PREFIX]: n for n, known in enumerate(self._repository.ordered())}
        ending = self._store.path(self._machine, "0" * PREFIX, self._environment).name[PREFIX:]
        ours = (path for path in self._store.files(self._machine) if path.name[PREFIX:] == ending)
        return sorted(ours, key=lambda path: -order.get(path.name[:PREFIX], -1))

    def _read(self, path: Path) -> Record | None:
        with self._store.locked():
            return self._store.read(path, Record)


def _may_hold(path: Path, cases: Sequence[Case]) -> bool:
    """Quicker than parsing. JSON may spell a version otherwise, unless it is alphanumeric."""
    try:
        text = path.read_bytes()
    except FileNotFoundError:  # git may still have it
        return True
    versions = {case.recipe or case.benchmark["version"] for case in cases}
    return any(not version.isalnum() or version.encode() in text for version in versions)
