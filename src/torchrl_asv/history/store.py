"""The results folder. Only a removal that a user asks for takes a result out of it."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from asv.results import get_filename
from filelock import FileLock

from ..git.command import GitError
from ..suite.cases import UNREADABLE, Suite
from ..support.atomic import replace_text
from ..support.console import say
from ..support.errors import Error
from ..support.locks import holding
from .merge import File, updated
from .record import (
    BENCHMARKS,
    MACHINE,
    BenchmarkList,
    DamagedError,
    MachineFile,
    Record,
    Row,
    StoredFile,
    kind_of,
)
from .repository import ResultsRepository, set_aside

# The name of a result file starts with this many digits of its commit.
PREFIX = 8


def decoded(name: object, content: bytes, kind: type[File]) -> File:
    """Like `kind.decode`, with the file's name in an error."""
    try:
        return kind.decode(content)
    except Error as error:
        raise Error(f"{name} cannot be read: {error}") from None


class Store:
    """Read it inside `locked()`, and change it inside `writing()`."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.repository = ResultsRepository(self.root)
        self._lock = FileLock(self.root.with_name(f"{self.root.name}.lock"))
        # The files of HEAD when that was last looked at, and the damaged ones that were named.
        self._committed: set[Path] | None = None
        self._named: set[Path] = set()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for other commands, and end the merge of one that was killed."""
        self.root.mkdir(parents=True, exist_ok=True)
        with holding(self._lock, self.root):
            self.repository.mending(self.repository.end_merge)
            yield

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Take the lock, and first put back what the files have lost since the last commit."""
        with self.locked():
            if self.repository.create():
                self.repository.mending(self.restore)
            yield

    def files(self, machine: str | None = None) -> list[Path]:
        """The result files, with those that only git still has."""
        self._committed = None
        paths = {*self.root.glob("*/*.json"), *self._committed_files()}
        results = (path for path in paths if kind_of(self._name(path)) is Record)
        return sorted(path for path in results if machine in (None, path.parent.name))

    def records(
        self, machine: str | None = None, commits: Iterable[str] | None = None
    ) -> Iterator[tuple[Path, Record]]:
        starts = None if commits is None else {commit[:PREFIX] for commit in commits}
        for path in self.files(machine):
            wanted = starts is None or path.name[:PREFIX] in starts
            if wanted and (record := self.read(path, Record)):
                yield path, record

    def path(self, machine: str, commit: str, environment: str) -> Path:
        return self.root / get_filename(machine, commit, environment)

    def benchmarks(self) -> dict[str, dict[str, Any]]:
        listed = self.read(self.root / BENCHMARKS, BenchmarkList) or BenchmarkList()
        return {name: row.facts for name, row in listed.rows.items()}

    def machine(self, name: str) -> dict[str, Any]:
        return (self.read(self.root / name / MACHINE, MachineFile) or MachineFile()).header

    def read(self, path: Path, kind: type[File]) -> File | None:
        """The file, or git's copy where it is missing or damaged. Reading changes nothing."""
        if found := self._on_disk(path, kind):
            return found
        if path in self._committed_files():
            with contextlib.suppress(GitError):  # the next writer mends git's own files
                return self._in_git(path, kind)
        return None

    def register(self, host: dict[str, Any], suite: Suite) -> None:
        """Describe the machine and the suite."""
        self.write(self.root / host["machine"] / MACHINE, MachineFile(host))
        stored = self.benchmarks().items()
        known = {name: Row(facts) for name, facts in stored if facts.get("version") != UNREADABLE}
        ours = {benchmark["name"]: Row(benchmark) for benchmark in suite.benchmarks}
        merged = updated(BenchmarkList(rows=known), BenchmarkList(rows=ours))
        self.write(self.root / BENCHMARKS, merged)

    def add(self, record: Record) -> None:
        path = self.path(record.machine, record.commit, record.header["env_name"])
        stored = self.read(path, Record)
        if stored and stored.commit != record.commit:
            raise Error(f"{path} holds {stored.commit}, whose hash starts alike. Prune it.")
        self.write(path, updated(stored, record))

    def write(self, path: Path, file: StoredFile) -> None:
        """Replace the file whole. A damaged one is kept beside it."""
        self._set_aside_if_damaged(path, type(file))
        if file.is_empty:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_text(path, file.encode())

    def commit(self, message: str) -> str | None:
        """The new commit. None if nothing changed, or the user's repository tracks the files."""
        self._committed = None
        if not self.repository.create():
            return None
        return self.repository.mending(lambda: self.repository.commit(message))

    def restore(self) -> None:
        """Give each changed file the results that git has and it lacks."""
        for name in sorted(self.repository.changed()):
            if not (kind := kind_of(name)):
                continue
            path = self.root / name
            present = self._on_disk(path, kind)
            committed = self._in_git(path, kind)
            if not committed:
                self._set_aside_if_damaged(path, kind)
            elif not present:
                self.write(path, committed)
                say(f"Restored {name} from git")
            elif (whole := updated(committed, present)).encode() != present.encode():
                self.write(path, whole)

    def _on_disk(self, path: Path, kind: type[File]) -> File | None:
        try:
            return decoded(path, path.read_bytes(), kind)
        except FileNotFoundError:
            return None
        except DamagedError as error:
            if path not in self._named:
                self._named.add(path)
                say(f"{path} is damaged: {error}. If git has a good copy, that is used.")
            return None

    def _in_git(self, path: Path, kind: type[File]) -> File | None:
        """The newest good version. An earlier release may have committed a damaged one."""
        for content in self.repository.versions(self._name(path)):
            with contextlib.suppress(DamagedError):
                return decoded(path, content, kind)
        return None

    def _set_aside_if_damaged(self, path: Path, kind: type[StoredFile]) -> None:
        if path.exists() and not self._on_disk(path, kind):
            say(f"{path} is set aside as {set_aside(path, path).name}")

    def _committed_files(self) -> set[Path]:
        if self._committed is None:
            self._committed = set()
            with contextlib.suppress(
                GitError
            ):  # there is no commit yet, or git's files are damaged
                names = self.repository.blobs("HEAD") if self.repository.exists else ()
                self._committed = {self.root / name for name in names}
        return self._committed

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()
