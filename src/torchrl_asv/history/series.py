"""What is stored for one machine and environment. Only the files that a question needs are read."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property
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
        with self._store.locked():
            path = self._store.path(self._machine, commit, self._environment)
            return self._store.read(path, Record)

    def cells(self, record: Record | None, cases: Sequence[Case]) -> dict[Case, Cell]:
        found = {}
        for case in cases:
            row = record.rows.get(case.family) if record else None
            cell = row.cells.get(case.combination) if row else None
            if (
                row
                and cell is not None
                and (row.version, cell.recipe) == (case.benchmark["version"], case.recipe)
            ):
                found[case] = cell
        return found

    def unfinished(self) -> list[str]:
        """The commits whose measuring was interrupted."""
        present = filter(Path.exists, self._files)
        written = sorted(present, key=lambda path: -path.stat().st_mtime_ns)
        records = self._read([*{*self._files[:RECENT_FILES], *written[:RECENT_FILES]}])
        return [record.commit for record in records if record.about.get("unfinished")]

    def newest_first(self) -> Iterator[Record]:
        self.__dict__.pop("_files", None)
        return self._read(self._files)

    def references(self, cases: Sequence[Case], thorough: bool = False) -> dict[Case, Reference]:
        """Unless `thorough`, a case is taken to have none when its newest result has none."""
        sought = [case for case in cases if case.timed and case not in self._references]
        for path in self._files if sought else ():
            with contextlib.suppress(FileNotFoundError):
                text = path.read_bytes()
                marks = {case.recipe or case.benchmark["version"] for case in sought}
                if not any(mark.encode() in text for mark in marks if mark.isalnum()) and all(
                    map(str.isalnum, marks)
                ):
                    continue
            cells = self.cells(next(self._read([path]), None), sought)
            self.learn(cells)
            given_up = () if thorough else [case for case in cells if case not in self.lost]
            if not (
                sought := [c for c in sought if c not in self._references and c not in given_up]
            ):
                break
        self._references |= dict.fromkeys(sought)
        return {case: known for case in cases if (known := self._references.get(case))}

    def learn(self, cells: dict[Case, Cell]) -> None:
        present: dict[str, bool] = {}
        for case, cell in cells.items():
            if reference := cell.reference:
                if reference.commit not in present:
                    present[reference.commit] = self._repository.has(reference.commit)
                if present[reference.commit]:
                    self._references[case] = reference
                    self.lost.pop(case, None)
                else:
                    self.lost.setdefault(case, reference)

    @cached_property
    def _files(self) -> list[Path]:
        """The newest commit's first."""
        order = {known[:PREFIX]: n for n, known in enumerate(self._repository.ordered())}
        ending = self._store.path(self._machine, "0" * PREFIX, self._environment).name[PREFIX:]
        ours = (path for path in self._store.files(self._machine) if path.name[PREFIX:] == ending)
        return sorted(ours, key=lambda path: -order.get(path.name[:PREFIX], -1))

    def _read(self, paths: Sequence[Path]) -> Iterator[Record]:
        for path in paths:
            with self._store.locked():
                record = self._store.read(path, Record)
            if record:
                yield record
