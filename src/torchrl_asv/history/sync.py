"""Exchanges results with a remote's `results` branch. Two sides' changes merge case by case."""

import contextlib
import json
from typing import Any

from ..git.command import GitError
from ..git.remote import Remote
from ..support.console import say
from ..support.errors import Error
from .record import Record
from .store import BENCHMARKS, BRANCH, MACHINE, Store


def pull(store: Store, remote: Remote) -> None:
    _prepare(store)
    if tip := remote.fetch(store.root, BRANCH):
        _merge(store, tip)
        say(f"{store.root} holds the results of {remote}")
    else:
        say(f"{remote} has no {BRANCH} branch yet")


def push(store: Store, remote: Remote) -> None:
    _prepare(store)
    if not _head(store):
        raise Error(f"There are no results in {store.root}. `asv run` stores some.")

    def merged(tip: str | None) -> str:
        if tip:
            _merge(store, tip)
        return store.git("rev-parse", "HEAD")

    remote.update(store.root, BRANCH, merged)
    say(f"The {BRANCH} branch of {remote} holds the results of {store.root}")


def merge_records(base: Record | None, ours: Record | None, theirs: Record | None) -> Record:
    """A case that one side changed or removed stays so. Where both did, ours holds."""
    merged = Record({})
    for side in filter(None, (theirs, ours)):
        merged.update(side)
    before, mine, other = (_cells(side) for side in (base, ours, theirs))
    for name, row, combination in list(merged.cases()):
        winner = other if mine.get(name) == before.get(name) else mine
        row.cells = {key: cell for key, cell in row.cells.items() if key != combination}
        if name in winner and winner[name][0] == row.version:
            row.cells[combination] = json.loads(winner[name][1])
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


def _merge(store: Store, tip: str) -> None:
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
            _resolve(store, name)
        store.git("add", "--all")
        store.git("commit", "--quiet", "--no-gpg-sign", "--allow-empty", "-m", "Merge results")


def _resolve(store: Store, name: str) -> None:
    path = store.root / name
    stages = [_stage(store, f":{stage}:{name}") for stage in (1, 2, 3)]
    if path.name in (BENCHMARKS, MACHINE):
        store.write(path, stages[1] or stages[2])
    elif path.suffix == ".json":
        store.replace(path, merge_records(*(data and Record.parse(data) for data in stages)))


def _stage(store: Store, name: str) -> Any:
    with contextlib.suppress(GitError, ValueError):
        return json.loads(store.git("cat-file", "blob", name))
    return None
