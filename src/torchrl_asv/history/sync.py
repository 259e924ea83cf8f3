"""Exchanges results with a remote's `results` branch. Two sides' changes merge case by case."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from ..git.command import GitError
from ..git.remote import Remote
from ..support.console import say
from ..support.errors import Error
from .record import Record
from .store import BENCHMARKS, BRANCH, MACHINE, Store, merge_benchmarks

# The version that each benchmark has in the suite.
Versions = Mapping[str, str]


def pull(store: Store, remote: Remote, current: Versions | None = None) -> None:
    _prepare(store)
    if tip := remote.fetch(store.root, BRANCH):
        _merge(store, tip, current or {})
        say(f"{store.root} holds the results of {remote}")
    else:
        say(f"{remote} has no {BRANCH} branch yet")


def push(store: Store, remote: Remote, current: Versions | None = None) -> None:
    _prepare(store)
    if not _head(store):
        raise Error(f"There are no results in {store.root}. `asv run` stores some.")

    def merged(tip: str | None) -> str:
        if tip:
            _merge(store, tip, current or {})
        return store.git("rev-parse", "HEAD")

    remote.update(store.root, BRANCH, merged)
    say(f"The {BRANCH} branch of {remote} holds the results of {store.root}")


def merge_records(
    base: Record | None, ours: Record | None, theirs: Record | None, current: Versions
) -> Record:
    """A case that one side changed or removed stays so. Where both did, ours holds.

    Of two versions of a case, the suite's holds, or else the later. Git keeps the other.
    """
    merged = Record({})
    for side in filter(None, (theirs, ours)):
        merged.update(side)
    for family, row in theirs.rows.items() if theirs and ours else ():
        rivals = merged.rows[family], row
        old = base and family in base.rows and base.rows[family].version
        if not rivals[0].continues(row):
            merged.rows[family] = max(
                rivals,
                key=lambda r: (
                    r.version == current.get(family),
                    r.version != old,
                    r.facts.get("started_at", 0),
                ),
            )
    before, mine, other = (_cells(side) for side in (base, ours, theirs))
    for name, row, combination in list(merged.cases()):
        sides = [other, mine] if mine.get(name) == before.get(name) else [mine, other]
        found = [side.get(name) for side in sides]
        row.cells = {key: cell for key, cell in row.cells.items() if key != combination}
        fitting = [cell[1] for cell in found if cell and cell[0] == row.version]
        removed = not found[0] and name in before and before[name][0] == row.version
        if fitting and not removed:
            row.cells[combination] = json.loads(fitting[0])
    return merged


def _cells(record: Record | None) -> dict[str, tuple[str | None, str]]:
    """As text, since a skip is NaN, which equals nothing."""
    cases = record.cases() if record else ()
    return {name: (row.version, json.dumps(row.cells[key])) for name, row, key in cases}


def _prepare(store: Store) -> None:
    if not store.own_repository():
        raise Error(f"Your own repository tracks {store.root}. Push and pull that instead.")
    with contextlib.suppress(GitError):  # there is one only after a kill
        store.git("merge", "--abort")
    store.commit("Keep results that were not yet committed")


def _head(store: Store) -> str | None:
    with contextlib.suppress(GitError):
        return store.git("rev-parse", "--verify", "HEAD")
    return None


def _merge(store: Store, tip: str, current: Versions) -> None:
    if not _head(store):
        store.git("reset", "--hard", "--quiet", tip)
        return
    options = ["--allow-unrelated-histories", "--no-gpg-sign", "--ff", "-X", "no-renames"]
    try:
        store.git("merge", "--quiet", *options, "-m", "Merge results", tip)
    except GitError:
        names = store.git("diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]
        if not names:
            raise
        for name in names:
            _resolve(store, name, current)
        store.git("add", "--all")
        store.git("commit", "--quiet", "--no-gpg-sign", "--allow-empty", "-m", "Merge results")


def _resolve(store: Store, name: str, current: Versions) -> None:
    path = store.root / name
    stages = [_stage(store, f":{stage}:{name}") for stage in (1, 2, 3)]
    if path.name == BENCHMARKS:
        base, ours, theirs = (stage or {} for stage in stages)
        edited = {name: entry for name, entry in ours.items() if entry != base.get(name)}
        merged = merge_benchmarks(ours | theirs, edited)
        right = {n: b for n, b in theirs.items() if n in current and b["version"] == current[n]}
        store.write(
            path, merged | {n: b for n, b in right.items() if merged[n]["version"] != b["version"]}
        )
    elif path.name == MACHINE:
        store.write(path, stages[1] or stages[2])
    elif path.suffix == ".json":
        before, mine, other = (data and Record.parse(data) for data in stages)
        store.replace(path, merge_records(before, mine, other, current))


def _stage(store: Store, name: str) -> Any:
    with contextlib.suppress(GitError, ValueError):
        return json.loads(store.git("cat-file", "blob", name))
    return None
