"""The git repository in a results folder, which keeps every state that its files have had."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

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
# The committer of `identity`. A user's own commits have an address.
OURS = "torchrl-asv <>"


class Blob(NamedTuple):
    id: str
    mode: str = "100644"

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"


# By their names.
Files = dict[str, Blob]


def set_aside(path: Path, target: Path) -> Path:
    """Rename it to the first free name of the form `target.damaged`, and return that."""
    target = target.with_name(target.name + DAMAGED)
    while target.exists():
        target = target.with_name(target.name + DAMAGED)
    return Path(shutil.move(path, target))  # a results folder may be a link to another disk


class ResultsRepository:
    """Only the holder of the store's lock may use it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # Where .git is damaged, git would go on to a repository around the folder.
        self.variables = {"GIT_CEILING_DIRECTORIES": str(root.resolve().parent)}

    def git(self, *arguments: str, env: Mapping[str, str] | None = None, feed: str = "") -> str:
        variables = identity() | self.variables | dict(env or {})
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

    def fork(self, one: str, other: str) -> str | None:
        """The newest commit that both descend from. Two machines may have started apart."""
        with contextlib.suppress(GitError):
            return self.git("merge-base", one, other)
        return None

    def independent(self, commits: Sequence[str]) -> Sequence[str]:
        """Those that no other of them descends from."""
        if len(commits) < 2:
            return commits
        found = self.git("merge-base", "--independent", *commits).split()
        return [commit for commit in dict.fromkeys(commits) if commit in found]

    def last_of_ours(self, commit: str) -> str | None:
        """The commit itself, or the newest before it that was not made by hand."""
        ours = ["--fixed-strings", f"--committer={OURS}"]
        return self.git("rev-list", "-1", "--first-parent", *ours, commit, "--") or None

    def subjects(self, commits: Sequence[str], without: str) -> dict[str, str]:
        """Of each commit with one parent that is in their history, and not in that of `without`."""
        options = ["--min-parents=1", "--max-parents=1", "--pretty=oneline"]
        rows = self.git("rev-list", *options, *commits, f"^{without}", "--").split("\n")
        return dict(row.partition(" ")[::2] for row in rows if row)

    def files(self, commit: str | None) -> Files:
        rows = self.git("ls-tree", "-r", "-z", commit).split("\0") if commit else []
        entries = (row.split("\t", 1) for row in rows if row)
        return {name: Blob(facts.split()[2], facts.split()[0]) for facts, name in entries}

    def content(self, blob: str) -> bytes:
        return self.git("cat-file", "blob", blob).encode(errors="surrogateescape")

    def add_blob(self, text: str) -> Blob:
        return Blob(self.git("hash-object", "-w", "--stdin", feed=text))

    def versions(self, commit: str, name: str) -> Iterator[bytes]:
        """What a file of the commit has held, from there back to its creation."""
        yield self.content(f"{commit}:{name}")
        for earlier in self.git("rev-list", commit, "--", f":(literal){name}").split()[1:]:
            if not self.git("ls-tree", earlier, "--", name):
                return
            yield self.content(f"{earlier}:{name}")

    def staged(self) -> Files:
        """The folder as it is."""
        self._unlock()
        left_out = [f":!*{DRAFT}", f":!*{DAMAGED}", f":!*{DAMAGED}/*"]
        self.git("add", "--all", "--force", "--", ".", *left_out)
        return self.files(self.git("write-tree"))

    def make_commit(self, files: Files, parents: Sequence[str], message: str) -> str:
        """Only the guard may call it. No file of the folder changes, and neither does HEAD."""
        self._unlock()
        index = self.folder / "new-index"
        index.unlink(missing_ok=True)
        variables = {"GIT_INDEX_FILE": str(index)}
        entries = "".join(f"{blob.mode} {blob.id}\t{name}\0" for name, blob in files.items())
        self.git("update-index", "-z", "--index-info", env=variables, feed=entries)
        tree = self.git("write-tree", env=variables)
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", "--no-gpg-sign", *options, "-m", message, tree)

    def check_out(self) -> None:
        """Give the folder HEAD's files."""
        self.git("read-tree", "--reset", "-u", "HEAD")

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
                self.check_out()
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
