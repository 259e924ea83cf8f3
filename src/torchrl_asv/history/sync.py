"""Exchanges results with a remote's `results` branch. Two sides' changes merge case by case."""

import contextlib
import dataclasses

from ..git.command import GitError
from ..git.remote import Remote
from ..support.console import say
from ..support.errors import Error
from .merge import Versions, merge
from .record import DamagedError, StoredFile, kind_of
from .repository import BRANCH, ResultsRepository
from .store import Store, decoded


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
    with store.writing():
        store.commit("Keep results that were not yet committed")
    return dataclasses.replace(remote, env=remote.env | store.repository.variables)


def _merge(repository: ResultsRepository, tip: str, current: Versions) -> None:
    """The merge is made in git's objects, so no file of the folder ever holds a conflict."""
    head, fork = repository.head(), None
    with contextlib.suppress(GitError):  # two machines may have started apart
        fork = head and repository.git("merge-base", head, tip)
    if fork == tip:
        return
    if not head:
        repository.move_to(tip)
        return
    base, ours, theirs = map(repository.blobs, (fork, head, tip))
    differences = {}
    for name in sorted(ours.keys() | theirs.keys()):
        blob = _merged_blob(
            repository, name, base.get(name), ours.get(name), theirs.get(name), current
        )
        if blob != theirs.get(name):
            differences[name] = blob
    if fork == head and not differences:
        repository.move_to(tip)
    else:
        repository.move_to(repository.merge_commit(head, tip, differences))


def _merged_blob(
    repository: ResultsRepository,
    name: str,
    base: str | None,
    ours: str | None,
    theirs: str | None,
    current: Versions,
) -> str | None:
    """The id of one file's content after the merge. None stands for no file."""
    if ours == theirs or not (ours or base):
        return theirs
    if not (kind := kind_of(name)):
        return theirs if ours == base else ours

    def read(blob: str | None) -> StoredFile | None:
        """None for a damaged file, which must not pass for one whose results were removed."""
        with contextlib.suppress(DamagedError):
            return decoded(name, repository.content(blob), kind) if blob else kind()
        return None

    if not (mine := read(ours)):
        return theirs or ours
    if theirs == base:
        return ours
    if not (other := read(theirs)):
        return ours
    if ours == base:
        return theirs
    merged = merge(mine, other, current, read(base))
    if merged.is_empty:
        return None
    return repository.git("hash-object", "-w", "--stdin", feed=merged.encode())
