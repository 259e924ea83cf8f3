"""The git repository in a results folder, which keeps every state that its files have had."""

import contextlib
import datetime
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from ..git.command import GitError, git, identity
from ..support.atomic import DRAFT
from ..support.console import say
from ..support.errors import Error, MachineError

T = TypeVar("T")

BRANCH = "results"
# Like a draft, it does not end in .json, so asv passes over it.
DAMAGED = ".damaged"
# While one of these is there, the folder's files may be half merged, and HEAD holds every result.
PENDING = ("MERGE_HEAD", "REVERT_HEAD")


def set_aside(path: Path, target: Path) -> Path:
    """Rename it to the first free name of the form `target.damaged`, and return that."""
    target = target.with_name(target.name + DAMAGED)
    while target.exists():
        target = target.with_name(target.name + DAMAGED)
    return path.rename(target)


class ResultsRepository:
    """Only the holder of the store's lock may use it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # Where .git is damaged, git would go on to a repository around the folder.
        self.variables = {"GIT_CEILING_DIRECTORIES": str(root.resolve().parent)}

    def git(self, *arguments: str, env: Mapping[str, str] | None = None, feed: str = "") -> str:
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        variables = identity(now) | self.variables | dict(env or {})
        return git(self.root, *arguments, env=variables, feed=feed)

    @property
    def exists(self) -> bool:
        return (self.root / ".git").exists()

    @property
    def folder(self) -> Path:
        """Git's own. Where .git is a file, the user has added the results as a work tree."""
        if (self.root / ".git").is_file():
            return Path(self.git("rev-parse", "--absolute-git-dir"))
        return self.root / ".git"

    def create(self) -> bool:
        """Make it, if need be. False where the user's own repository tracks the files."""
        if not self.exists:
            with contextlib.suppress(GitError):
                if git(self.root, "ls-files"):
                    return False
            self.git("init", "--quiet", "--template=", f"--initial-branch={BRANCH}")
        return True

    def head(self) -> str | None:
        with contextlib.suppress(GitError):
            return self.git("rev-parse", "--verify", "HEAD")
        return None

    def blobs(self, commit: str | None) -> dict[str, str]:
        """The id of each file's content in a commit, by its name."""
        rows = self.git("ls-tree", "-r", "-z", commit).split("\0") if commit else []
        entries = (row.split("\t", 1) for row in rows if row)
        return {name: facts.split()[2] for facts, name in entries}

    def content(self, blob: str) -> bytes:
        return self.git("cat-file", "blob", blob).encode(errors="surrogateescape")

    def versions(self, name: str) -> Iterator[bytes]:
        """What a file has held, from HEAD back to its creation. Nothing if HEAD lacks it."""
        if not (self.exists and self.head() and self.git("ls-tree", "HEAD", "--", name)):
            return
        yield self.content(f"HEAD:{name}")
        for commit in self.git("rev-list", "HEAD", "--", f":(literal){name}").split()[1:]:
            if not self.git("ls-tree", commit, "--", name):
                return
            yield self.content(f"{commit}:{name}")

    def changed(self) -> set[str]:
        """The names of the files that differ from HEAD's, are missing, or are new."""
        options = ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored"]
        return {row[3:] for row in self.git("status", *options).split("\0") if row}

    def commit(self, message: str) -> str | None:
        """Commit the folder as it is. Returns the commit, or None if nothing has changed."""
        self._unlock()
        self.git("add", "--all", "--force", "--", ".", f":!*{DRAFT}", f":!*{DAMAGED}")
        if not self.git("diff", "--cached", "--name-only"):
            return None
        self.git("commit", "--quiet", "--no-gpg-sign", "-m", message)
        return self.git("rev-parse", "--short", "HEAD")

    def merge_commit(self, ours: str, theirs: str, blobs: Mapping[str, str | None]) -> str:
        """A merge that holds their files, but for `blobs`. No file of the folder changes."""
        self._unlock()
        index = {"GIT_INDEX_FILE": str(self.folder / "merged-index")}
        self.git("read-tree", theirs, env=index)
        entries = "".join(
            f"100644 {blob}\t{name}\0" if blob else f"0 {'0' * len(theirs)}\t{name}\0"
            for name, blob in blobs.items()
        )
        self.git("update-index", "-z", "--index-info", env=index, feed=entries)
        tree = self.git("write-tree", env=index)
        parents = ["-p", ours, "-p", theirs]
        return self.git("commit-tree", "--no-gpg-sign", *parents, "-m", "Merge results", tree)

    def move_to(self, commit: str) -> None:
        """Make it HEAD, and give the folder its files. After a kill, `end_merge` does the rest."""
        self._unlock()
        (self.folder / PENDING[0]).write_text(f"{commit}\n")
        self.git("update-ref", "HEAD", commit)
        self.end_merge()

    def end_merge(self) -> None:
        """If a merge is pending, give the folder HEAD's files."""
        marks = [self.folder / name for name in PENDING]
        if any(mark.exists() for mark in marks):
            self._unlock()
            if self.head():
                self.git("read-tree", "--reset", "-u", "HEAD")
            for mark in marks:
                mark.unlink(missing_ok=True)

    def mending(self, action: Callable[[], T]) -> T:
        """Run `action`; and if it fails because git's own files are damaged, mend and repeat."""
        for mend in (self._mend_index, self._start_anew):
            try:
                return action()
            except MachineError:
                raise
            except Error:
                own = self.root / ".git"
                if not own.is_dir() or own.stat().st_uid != os.getuid() or self._is_intact():
                    raise
                mend()
        return action()

    def _is_intact(self) -> bool:
        try:
            self.git("fsck", "--no-dangling", "--no-reflogs")
            self.git("status", "--porcelain")
        except GitError:
            return False
        return True

    def _mend_index(self) -> None:
        (self.folder / "index").unlink(missing_ok=True)
        with contextlib.suppress(GitError):
            self.git("read-tree", "HEAD")

    def _start_anew(self) -> None:
        """A history that shares no commit with a remote's can only add to that."""
        aside = set_aside(self.folder, self.root.with_name(f"{self.root.name}.git"))
        say(f"Git's files in {self.root} are damaged, and are set aside as {aside}.")
        self.git("init", "--quiet", "--template=", f"--initial-branch={BRANCH}")

    def _unlock(self) -> None:
        """We hold the store's lock, so git's own are those of a command that was killed."""
        folder = self.folder
        for lock in (*folder.glob("*.lock"), *folder.glob("refs/heads/*.lock")):
            lock.unlink()
