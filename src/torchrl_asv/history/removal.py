"""Removes stored results, in one commit that git can revert."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from .record import Combination, Record, case_name
from .store import Store

# Whether a result is to be removed, from its file, its benchmark's name and its parameter values.
Matches = Callable[[Record, str, Combination], bool]


class Removal:
    """The results that match. Nothing changes before `commit`. The store must be locked."""

    def __init__(self, store: Store, matches: Matches) -> None:
        self._store = store
        self._matches = matches
        self._files: list[Path] = []
        self.cases = Counter[str]()
        self.commits: set[str] = set()
        self.machines: set[str] = set()
        for path, record in store.records():
            if names := self._remove_from(record):
                self._files.append(path)
                self.cases.update(names)
                self.commits.add(record.commit)
                self.machines.add(record.machine)

    def commit(self, reason: str) -> str | None:
        """Remove them. Returns the commit, or None where the user's repository tracks the files."""
        store = self._store
        with store.writing():
            store.commit("Keep results that were not yet committed")
            for path in self._files:
                if record := store.read(path, Record):
                    self._remove_from(record)
                    store.write(path, record)
            return store.commit(f"Prune {reason}")

    def _remove_from(self, record: Record) -> list[str]:
        names = []
        for family, row in record.rows.items():
            for combination in [key for key in row.cells if self._matches(record, family, key)]:
                del row.cells[combination]
                names.append(case_name(family, combination))
        return names
