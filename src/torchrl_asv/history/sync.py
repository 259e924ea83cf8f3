"""Exchanges results with a remote's `results` branch. Two sides' changes merge case by case."""

import dataclasses

from ..git.remote import Remote
from ..support.console import say
from ..support.errors import Error
from .guard import Guard, readable
from .merge import Versions, merge
from .record import StoredFile, kind_of
from .repository import BRANCH, Blob, ResultsRepository
from .store import UNCOMMITTED, Store


def pull(store: Store, remote: Remote, current: Versions | None = None) -> None:
    def pulled() -> bool:
        reached = _prepare(store, remote)
        if tip := reached.fetch(store.root, BRANCH):
            _merge(store.repository, tip, current or {})
        return bool(tip)

    with store.locked():
        if store.repository.mending(pulled):
            say(f"{store.root} holds the results of {remote}")
        else:
            say(f"{remote} has no {BRANCH} branch yet")


def push(store: Store, remote: Remote, current: Versions | None = None) -> None:
    def merged(tip: str | None) -> str:
        if tip:
            _merge(store.repository, tip, current or {})
        return store.repository.git("rev-parse", "HEAD")

    def pushed() -> None:
        reached = _prepare(store, remote)
        if not store.repository.head():
            raise Error(f"There are no results in {store.root}. `asv run` stores some.")
        reached.update(store.root, BRANCH, merged)

    with store.locked():
        store.repository.mending(pushed)
    say(f"The {BRANCH} branch of {remote} holds the results of {store.root}")


def _prepare(store: Store, remote: Remote) -> Remote:
    """Commit every local result. Returns the remote as the store's repository reaches it."""
    if not store.repository.create():
        raise Error(f"Your own repository tracks {store.root}. Push and pull that instead.")
    store.commit(UNCOMMITTED)
    return dataclasses.replace(remote, env=remote.env | store.repository.variables)


def _merge(repository: ResultsRepository, tip: str, current: Versions) -> None:
    """The merge is made in git's objects, so no file of the folder ever holds a conflict."""
    head = repository.head()
    guard = Guard(repository, [head, tip] if head else [tip])
    base, ours, theirs = map(guard.files_of, (head and repository.fork(head, tip), head, tip))
    merged = {}
    for name in sorted(ours.keys() | theirs.keys()):
        sides = base.get(name), ours.get(name), theirs.get(name)
        if blob := _merged_blob(repository, name, *sides, current):
            merged[name] = blob
    commit = guard.commit(merged, "Merge results", current)
    if commit and commit != head:
        repository.move_to(commit)


def _merged_blob(
    repository: ResultsRepository,
    name: str,
    base: Blob | None,
    ours: Blob | None,
    theirs: Blob | None,
    current: Versions,
) -> Blob | None:
    """One file after the merge. None stands for no file."""
    if ours in (base, theirs):
        return theirs
    if theirs == base or not (kind := kind_of(name)):
        return ours

    def read(blob: Blob | None) -> StoredFile:
        return (blob and readable(name, repository.content(blob.id))) or kind()

    merged = merge(read(ours), read(theirs), current, read(base))
    return None if merged.is_empty else repository.add_blob(merged.encode())
