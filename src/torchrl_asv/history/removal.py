"""Removes stored results, in one commit that git can revert."""

from collections import Counter
from collections.abc import Callable

from .guard import PRUNE
from .record import Combination, Record, case_name
from .store import Store

# Whether a result is to be removed, from its file, its benchmark's name and its parameter values.
Matches = Callable[[Record, str, Combination], bool]


class Removal:
    """The results that match. Nothing changes before `commit`. The store must be locked."""

    def __init__(self, store: Store, matches: Matches) -> None:
        self._store = store
        self._pruned: dict[str, set[str]] = {}
        self.cases = Counter[str]()
        self.commits: set[str] = set()
        self.machines: set[str] = set()
        for path, record in store.records():
            names = {
                case_name(family, combination)
                for family, row in record.rows.items()
                for combination in row.cells
                if matches(record, family, combination)
            }
            if names:
                self._pruned[store.name_of(path)] = names
                self.cases.update(names)
                self.commits.add(record.commit)
                self.machines.add(record.machine)

    def commit(self, reason: str) -> str | None:
        """Remove them. Returns the commit, or None where the user's repository tracks the files."""
        store = self._store
        with store.writing():
            for name, cases in self._pruned.items():
                if record := store.read(store.root / name, Record):
                    record.remove(cases)
                    store.write(store.root / name, record)
            return store.commit(f"{PRUNE}{reason}", self._pruned)
