"""The results folder. Only a removal that a user asks for takes a result out of it."""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from asv.results import get_filename
from filelock import FileLock

from ..git.command import GitError, blob_id
from ..suite.cases import Suite
from ..support.atomic import replace_text
from ..support.console import say
from ..support.errors import Error
from ..support.locks import holding
from .guard import Guard, Pruned
from .losses import made_good
from .merge import updated
from .record import (
    BENCHMARKS,
    MACHINE,
    BenchmarkList,
    DamagedError,
    File,
    MachineFile,
    Record,
    Row,
    StoredFile,
    decoded,
    kind_of,
)
from .repository import ResultsRepository, set_aside

# The name of a result file starts with this many digits of its commit.
PREFIX = 8
UNCOMMITTED = "Keep results that were not yet committed"


class Store:
    """Read it inside `locked()`, and change it inside `writing()`."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.repository = ResultsRepository(self.root)
        self._lock = FileLock(self.root.with_name(f"{self.root.name}.lock"))
        # That of HEAD when it was last looked at, and the damaged files that were named.
        self._guard = Guard(self.repository, [])
        self._named: set[Path] = set()
        # The versions of the benchmarks that were measured here, which may restart their series.
        self._versions: dict[str, str | None] = {}

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for other commands, and end the merge of one that was killed."""
        if self.root.is_symlink() and not self.root.exists():
            raise Error(
                f"{self.root} is a link to {self.root.readlink()}, which is not there."
                " Mount its disk, or remove the link."
            )
        self.root.mkdir(parents=True, exist_ok=True)
        with holding(self._lock, self.root):
            self.repository.mending(self.repository.end_merge)
            yield

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Take the lock, and first put back what the files have lost since the last commit."""
        with self.locked():
            self.commit(UNCOMMITTED)
            yield

    def files(self, machine: str | None = None) -> list[Path]:
        """The result files, with those that only git still has."""
        paths = set(self.root.glob("*/*.json"))
        with contextlib.suppress(GitError):  # the next writer mends git's own files
            guard = self._guard_of_head()
            paths |= {self.root / name for head in guard.parents for name in guard.files_of(head)}
        results = (path for path in paths if kind_of(self.name_of(path)) is Record)
        return sorted(path for path in results if machine in (None, path.parent.name))

    def records(
        self, machine: str | None = None, commits: Collection[str] | None = None
    ) -> Iterator[tuple[Path, Record]]:
        starts = {commit[:PREFIX] for commit in commits or ()}
        for path in self.files(machine):
            wanted = commits is None or path.name[:PREFIX] in starts
            record = self.read(path, Record) if wanted else None
            if record and (commits is None or record.commit in commits):
                yield path, record

    def path(self, machine: str, commit: str, environment: str) -> Path:
        return self.root / get_filename(machine, commit, environment)

    def benchmarks(self) -> dict[str, dict[str, Any]]:
        listed = self.read(self.root / BENCHMARKS, BenchmarkList) or BenchmarkList()
        return {name: row.facts for name, row in listed.rows.items()}

    def machine(self, name: str) -> dict[str, Any]:
        return (self.read(self.root / name / MACHINE, MachineFile) or MachineFile()).header

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def read(self, path: Path, kind: type[File]) -> File | None:
        """The file, with all that git has and it has lost. Reading changes nothing."""
        name, content = self.name_of(path), path.read_bytes() if path.is_file() else None
        file = None if content is None else self._decoded(path, content, kind)
        with contextlib.suppress(GitError):  # the next writer mends git's own files
            if content and file and self._guard.has_as_it_is(name, blob_id(content)):
                return file
            return cast(File | None, self._guard_of_head().whole(name, file, self._versions))
        return file

    def register(self, host: dict[str, Any], suite: Suite) -> None:
        """Describe the machine and the suite."""
        self.write(self.root / host["machine"] / MACHINE, MachineFile(host))
        known = self.read(self.root / BENCHMARKS, BenchmarkList) or BenchmarkList()
        ours = {benchmark["name"]: Row(benchmark) for benchmark in suite.benchmarks}
        self.write(self.root / BENCHMARKS, updated(known.readable(), BenchmarkList(rows=ours)))

    def add(self, record: Record) -> list[str]:
        """Returns the cases that keep their stored result, since the new one says less."""
        path = self.root / record.name
        stored = self.read(path, Record)
        if stored and stored.commit != record.commit:
            raise Error(f"{path} holds {stored.commit}, whose hash starts alike. Prune it.")
        self._versions |= {family: row.version for family, row in record.rows.items()}
        whole = made_good(stored, updated(stored, record), self._versions) if stored else record
        self.write(path, whole)
        states = {name: row.cells[key].state for name, row, key in whole.cases()}
        return [
            name
            for name, row, key in record.cases()
            if states.get(name) not in (None, row.cells[key].state)
        ]

    def write(self, path: Path, file: StoredFile) -> None:
        """Replace the file whole. A damaged one is kept beside it."""
        if self._is_damaged(path, type(file)):
            self._set_aside(path)
        if file.is_empty:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_text(path, file.encode())

    def commit(self, message: str, pruned: Pruned | None = None) -> str | None:
        """The new commit. None if nothing changed, or the user's repository tracks the files."""
        if not self.repository.create():
            return None
        return self.repository.mending(lambda: self._commit(message, pruned))

    def _commit(self, message: str, pruned: Pruned | None) -> str | None:
        repository = self.repository
        staged = repository.staged()
        if links := [self.root / name for name, blob in staged.items() if blob.is_link]:
            _replace_by_copies(links)
            staged = repository.staged()
        head = repository.head()
        guard = Guard(repository, [head] if head else [], pruned)
        commit = guard.commit(staged, message, self._versions)
        if commit and commit != head:
            repository.git("update-ref", "HEAD", commit)
        files = guard.files_of(commit)
        for name in sorted(name for name in staged | files if staged.get(name) != files.get(name)):
            # Unmodified asv writes its own list of benchmarks anew, which is no damage.
            if name != BENCHMARKS or self._is_damaged(self.root / name, BenchmarkList):
                self._set_aside(self.root / name)
        if commit and files != staged:
            repository.check_out()
        return repository.git("rev-parse", "--short", "HEAD") if commit != head else None

    def _guard_of_head(self) -> Guard:
        head = self.repository.head() if self.repository.exists else None
        if (parents := [head] if head else []) != self._guard.parents:
            self._guard = Guard(self.repository, parents)
        return self._guard

    def _decoded(self, path: Path, content: bytes, kind: type[File]) -> File | None:
        try:
            return decoded(self.name_of(path), content, kind)
        except DamagedError as error:
            if path not in self._named:
                self._named.add(path)
                say(f"{path} is damaged: {error}. If git has a good copy, that is used.")
            return None

    def _is_damaged(self, path: Path, kind: type[StoredFile]) -> bool:
        if not path.is_file():
            return path.exists()
        return not self._decoded(path, path.read_bytes(), kind)

    def _set_aside(self, path: Path) -> None:
        if path.exists():
            say(f"{path} is set aside as {set_aside(path, path).name}")


def _replace_by_copies(links: Iterable[Path]) -> None:
    """Git would keep a link in place of what is behind it, and asv passes over a linked folder."""
    for link in links:
        say(
            f"{link} is a link to {link.readlink()}, and git keeps only what is in the folder, so a"
            " copy takes its place. To keep results elsewhere, link the whole results folder."
        )
        paths = link.glob("*.json") if link.is_dir() else [link]
        contents = {path: path.read_bytes() for path in paths if path.is_file()}
        link.unlink()
        for path, content in contents.items():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
