"""Removes stored results, after showing which, in one commit that git can revert."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from ..support.console import count, escaped
from ..support.errors import Error
from .record import Combination, Record, case_name
from .store import Store

LISTED_CASES = 20
# The user's git may have none.
IDENTITY = "-c user.name=torchrl-asv -c user.email=torchrl-asv"

# Whether a case goes, from its file, its benchmark's name and its parameter values.
Doomed = Callable[[Record, str, Combination], bool]


def remove(store: Store, doomed: Doomed, confirmed: bool, reason: str) -> None:
    """Without `confirmed`, it asks on a terminal, and elsewhere only shows."""
    with store.locked():
        files: list[Path] = []
        cases: Counter[str] = Counter()
        commits, machines = set(), set()
        for path, record in store.records():
            if names := _remove(record, doomed):
                files.append(path)
                cases.update(names)
                commits.add(record.commit)
                machines.add(record.machine)
        if not files:
            raise Error("No stored result matches all of that. `asv show` lists what is stored.")
        where = f"{count(len(commits), 'commit')} on {', '.join(map(repr, sorted(machines)))}"
        print(f"To remove: {count(cases.total(), 'result')} of {where}")
        for name, number in sorted(cases.items())[:LISTED_CASES]:
            print(escaped(f"  {number:5} of {name}"))
        if len(cases) > LISTED_CASES:
            print(f"  and those of {count(len(cases) - LISTED_CASES, 'more case')}")
        if not (confirmed or (sys.stdin.isatty() and _agrees())):
            print("Nothing was removed. Add -y to remove them.")
            return
        commit = _commit_removal(store, files, doomed, reason)
    undo = f"{IDENTITY} revert --no-edit --no-gpg-sign {commit}" if commit else "restore ."
    print(f"Removed. To undo: git -C {shlex.quote(str(store.root))} {undo}")


def _commit_removal(store: Store, files: list[Path], doomed: Doomed, reason: str) -> str | None:
    with store.writing():
        store.commit("Keep results that were not yet committed")
        for path in files:
            if stored := store.read(path, Record):
                _remove(stored, doomed)
                store.write(path, stored)
        return store.commit(f"Prune {reason}")


def _remove(record: Record, doomed: Doomed) -> list[str]:
    names = []
    for family, row in record.rows.items():
        for combination in [key for key in row.cells if doomed(record, family, key)]:
            del row.cells[combination]
            names.append(case_name(family, combination))
    return names


def _agrees() -> bool:
    try:
        return input("Remove them? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
