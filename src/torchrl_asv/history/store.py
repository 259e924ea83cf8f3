"""The results folder. It is a git repository of its own, so every change to it can be undone."""

import contextlib
import datetime
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from asv.results import get_filename
from filelock import FileLock

from ..git.command import GitError, git, identity
from ..suite.cases import UNREADABLE, Suite
from ..support.atomic import DRAFT, replace_text
from ..support.console import say
from ..support.errors import Error
from ..support.locks import holding
from .record import Record

T = TypeVar("T")

BRANCH = "results"
BENCHMARKS, MACHINE = "benchmarks.json", "machine.json"
# Like a draft, it does not end in .json, so asv passes over it.
DAMAGED = ".damaged"
PREFIX = 8


def merge_benchmarks(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The contents of benchmarks.json. What `new` lacks stays, or it would leave the site."""
    merged = dict(old)
    for name, benchmark in new.items():
        known = old.get(name)
        if name == "version" or (known and benchmark.get("version") == UNREADABLE):
            continue
        merged[name] = benchmark
        same = known and known.get("version") == benchmark.get("version")
        if known and same and len(known["params"]) == len(benchmark["params"]):
            axes = zip(benchmark["params"], known["params"], strict=True)
            merged[name] = benchmark | {"params": [list(dict.fromkeys(a + b)) for a, b in axes]}
            if recipes := known.get("recipes", {}) | benchmark.get("recipes", {}):
                merged[name]["recipes"] = recipes
    kept = {
        name: b
        for name, b in merged.items()
        if name in new or name == "version" or b.get("version") != UNREADABLE
    }
    return kept | {"version": 2}


class Store:
    """Use it inside `locked()`."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._lock = FileLock(self.root.with_name(f"{self.root.name}.lock"))

    def locked(self) -> contextlib.AbstractContextManager[None]:
        self.root.mkdir(parents=True, exist_ok=True)
        return holding(self._lock, self.root)

    def files(self, machine: str | None = None) -> list[Path]:
        """The name of each starts with `PREFIX` digits of its commit."""
        paths = (path for path in self.root.glob("*/*.json") if path.name != MACHINE)
        return sorted(path for path in paths if machine in (None, path.parent.name))

    def records(
        self, machine: str | None = None, commits: Iterable[str] | None = None
    ) -> Iterator[tuple[Path, Record]]:
        starts = None if commits is None else {commit[:PREFIX] for commit in commits}
        for path in self.files(machine):
            wanted = starts is None or path.name[:PREFIX] in starts
            if wanted and (record := self.read(path, Record.parse)):
                yield path, record

    def path(self, machine: str, commit: str, environment: str) -> Path:
        return self.root / get_filename(machine, commit, environment)

    def benchmarks(self) -> dict[str, dict[str, Any]]:
        def parse(data: Any) -> dict[str, dict[str, Any]]:
            return {name: dict(data[name]) for name in data if name != "version"}

        return self.read(self.root / BENCHMARKS, parse) or {}

    def read(self, path: Path, parse: Callable[[Any], T]) -> T | None:
        """None for a file that is absent, or is damaged and has now been set aside."""
        try:
            return parse(json.loads(path.read_bytes()))
        except FileNotFoundError:
            return None
        except Error as error:
            raise Error(f"{path} cannot be read: {error}") from None
        except (ValueError, TypeError) as error:
            aside = path
            while aside.exists():
                aside = aside.with_name(aside.name + DAMAGED)
            path.rename(aside)
            say(f"{path} is damaged: {error}. It is set aside as {aside.name}.")
            return None

    def register(self, host: dict[str, Any], suite: Suite) -> None:
        """Describe the machine and the suite."""
        self.write(self.root / host["machine"] / MACHINE, host | {"version": 1})
        ours = {benchmark["name"]: benchmark for benchmark in suite.benchmarks}
        self.write(self.root / BENCHMARKS, merge_benchmarks(self.benchmarks(), ours))

    def add(self, record: Record) -> None:
        path = self.path(record.machine, record.commit, record.header["env_name"])
        stored = self.read(path, Record.parse) or Record(record.header)
        if stored.commit != record.commit:
            raise Error(f"{path} holds {stored.commit}, whose hash starts alike. Prune it.")
        stored.update(record)
        self.replace(path, stored)

    def replace(self, path: Path, record: Record) -> None:
        if any(record.cases()):
            self.write(path, record.dump())
        else:
            path.unlink(missing_ok=True)

    def write(self, path: Path, data: Any) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_text(path, json.dumps(data))

    def git(self, *arguments: str | Path, env: dict[str, str] | None = None) -> str:
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        return git(self.root, *arguments, env=identity(now) | (env or {}))

    def commit(self, message: str) -> str | None:
        """The new commit. None if nothing changed, or the user's repository tracks the files."""
        if not self.own_repository():
            return None
        # We hold the lock, so git's own are those of a command that was killed.
        for name in ("index.lock", "HEAD.lock", f"refs/heads/{BRANCH}.lock"):
            (self.root / self.git("rev-parse", "--git-path", name)).unlink(missing_ok=True)
        self.git("add", "--all", "--force", "--", ".", f":!*{DRAFT}")
        if not self.git("diff", "--cached", "--name-only"):
            return None
        self.git("commit", "--quiet", "--no-gpg-sign", "-m", message)
        return self.git("rev-parse", "--short", "HEAD")

    def own_repository(self) -> bool:
        if not (self.root / ".git").exists():
            with contextlib.suppress(GitError):
                if self.git("ls-files"):
                    return False
        if not (self.root / ".git").is_file():  # a file marks a work tree that the user added
            self.git("init", "--quiet", "--template=", f"--initial-branch={BRANCH}")
        return True
