"""Only a prune deletes. Every commit of the results is made here, and none is pushed otherwise."""

import contextlib
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence

from ..support.console import say
from .losses import made_good, results_in
from .merge import Versions
from .record import DamagedError, Record, StoredFile, decoded, kind_of
from .repository import Blob, Files, ResultsRepository

PRUNE = "Prune "
# How the subjects start of the commits that may delete. The last two are git's own, for a revert.
DELETING = (PRUNE, 'Revert "', 'Reapply "')

# The names of the cases that a prune removes, by the name of their file.
Pruned = Mapping[str, Collection[str]]


class Guard:
    """Holds a new state of the files to all that its `parents` have, but for what prunes name."""

    def __init__(
        self, repository: ResultsRepository, parents: Sequence[str], pruned: Pruned | None = None
    ) -> None:
        self.parents = parents
        self._repository = repository
        self._pruned = pruned or {}
        self.files_of = functools.cache(repository.files)
        self._fork = functools.cache(repository.fork)
        self._log = functools.cache(lambda commit: repository.subjects(parents, without=commit))
        # A commit that was made by hand has passed no guard, so the one before it counts too.
        self._guarded = list(filter(None, map(repository.last_of_ours, parents)))
        self._earlier = list(dict.fromkeys([*parents, *self._guarded]))

    def commit(self, proposed: Files, message: str, current: Versions) -> str | None:
        """A commit of these files and of all they would lose, or the parent that is one already."""
        plain = {name: blob for name, blob in proposed.items() if not blob.is_link}
        # Others' files go first, so that one gives way where it has a folder's or a result's name.
        files = {name: blob for name, blob in plain.items() if not kind_of(name)}
        names = {*plain, *(name for commit in self._earlier for name in self.files_of(commit))}
        for name in sorted(filter(kind_of, names)):
            if blob := self._whole_blob(name, plain.get(name), current):
                files[name] = blob
        parents = self._repository.independent(self.parents)
        if len(parents) == 1 and files == self.files_of(parents[0]):
            return parents[0]
        return self._repository.make_commit(files, parents, message) if files or parents else None

    def has_as_it_is(self, name: str, blob_id: str) -> bool:
        """Whether a guard has passed that content, and no earlier commit has another."""
        held = (self.files_of(commit).get(name) for commit in self._earlier)
        passed = any(name in self.files_of(commit) for commit in self._guarded)
        return passed and all(blob.id == blob_id for blob in held if blob)

    def whole(self, name: str, file: StoredFile | None, current: Versions) -> StoredFile | None:
        """The file with all that it would lose. None stands for a missing or damaged one."""
        for commit in self._earlier:
            before = self._held(commit, name)
            if before is None or made_good(before, file, current) is file:
                continue
            if isinstance(before, Record):
                before.remove(self._named_by_prunes(commit, name, before))
            if not before.is_empty:
                file = made_good(before, file, current)
        return file

    def _whole_blob(self, name: str, blob: Blob | None, current: Versions) -> Blob | None:
        if blob and self.has_as_it_is(name, blob.id):
            return blob
        file = readable(name, self._repository.content(blob.id)) if blob else None
        if (whole := self.whole(name, file, current)) is None:
            return None
        if whole is file:
            return blob
        say(f"Kept what {name} would have lost. Only `torchrl-asv prune` removes a result.")
        return self._repository.add_blob(whole.encode())

    def _held(self, commit: str, name: str) -> StoredFile | None:
        """The newest good version. An earlier release may have committed a damaged one."""
        if name not in self.files_of(commit):
            return None
        versions = (readable(name, each) for each in self._repository.versions(commit, name))
        return next(filter(None, versions), None)

    def _named_by_prunes(self, commit: str, name: str, record: Record) -> set[str]:
        """The cases of the commit's record that this prune names, or one that the commit lacks."""
        named, held = set(self._pruned.get(name, ())), results_in(record)
        for prune in self._prunes(commit, name):
            before, after = (self._results(side, name) for side in (f"{prune}^", prune))
            # What was measured since the prune's history and the commit's parted outlives it.
            common = self._results(self._fork(commit, prune), name)
            named |= {
                case
                for case in before
                if before[case] != after.get(case) and held.get(case) == common.get(case)
            }
        return named

    def _prunes(self, commit: str, name: str) -> Iterator[str]:
        """The commits that may delete from the file, and that `commit` does not descend from."""
        prunes = (each for each, says in self._log(commit).items() if says.startswith(DELETING))
        for prune in prunes:
            if self.files_of(prune).get(name) != self.files_of(f"{prune}^").get(name):
                yield prune

    def _results(self, commit: str | None, name: str) -> dict[str, tuple[object, str]]:
        record = self._held(commit, name) if commit else None
        return results_in(record) if isinstance(record, Record) else {}


def readable(name: str, content: bytes) -> StoredFile | None:
    """None for a damaged file."""
    with contextlib.suppress(DamagedError):
        return decoded(name, content, kind_of(name) or StoredFile)
    return None
