"""Immutable folders, stored by the hash of their inputs. An entry is whole or it is absent."""

import contextlib
import json
import os
import shutil
import time
import weakref
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout

from ..support.atomic import replace_text
from ..support.console import say
from ..support.locks import holding
from ..support.scratch import clear_abandoned, temporary_folder

T = TypeVar("T")

MANIFEST = "manifest.json"


def _files(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (os.path.join(parent, name) for name in names)


def _size(folder: Path) -> int:
    return sum(os.lstat(path).st_size for path in _files(folder))


def _checksum(path: Path) -> int:
    """A power cut can leave a file with its size and its time, and full of zeros."""
    return zlib.crc32(bytes(path.readlink()) if path.is_symlink() else path.read_bytes())


def _is_whole(entry: Path) -> bool:
    try:
        manifest = msgspec.convert(json.loads((entry / MANIFEST).read_bytes()), dict[str, int])
        return all(_checksum(entry / name) == known for name, known in manifest.items())
    except (OSError, ValueError, msgspec.ValidationError):
        return False


class Reservation(msgspec.Struct):
    """What jobs that outlive their command need: these entries, and any that is used that often."""

    entries: set[str] = set()
    seconds: float = 0


def _read(path: Path, kind: type[T]) -> T:
    """An empty one where the file is missing or damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        return kind()


class Cache:
    """Use it inside `locked()`. When it outgrows `limit`, the least recently used entries go."""

    def __init__(self, root: Path, limit: int, shared: bool = False) -> None:
        """Jobs that work for the lock's holder use it `shared`: they add, and never remove."""
        self.shared = shared
        self.root = root
        self.limit = limit
        self._entries = root / "entries"
        self._scratch = root / ("jobs" if shared else "scratch")
        self._reservations = root / "reserved"
        # The entries that are in use, each with the number of its users.
        self._kept = Counter[Path]()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other run, then clear what a killed one left."""
        self._entries.mkdir(parents=True, exist_ok=True)
        with holding(FileLock(self.root / "lock"), self.root):
            shutil.rmtree(self._scratch, ignore_errors=True)
            clear_abandoned(self.root / "jobs")
            yield

    @property
    def is_busy(self) -> bool:
        """Whether another command holds it."""
        try:
            with FileLock(self.root / "lock", timeout=0):
                return False
        except Timeout:
            return True

    def scratch(self) -> contextlib.AbstractContextManager[Path]:
        self._scratch.mkdir(parents=True, exist_ok=True)
        return temporary_folder(self._scratch)

    def get(self, key: str) -> Path | None:
        entry = self._entries / key
        if not entry.exists():
            return None
        if not _is_whole(entry):
            say(f"The cache entry {entry} is damaged, so it is made again.")
            self._remove(entry)
            return None
        os.utime(entry)
        return entry

    @contextlib.contextmanager
    def creating(self, key: str) -> Iterator[Path]:
        """A folder to fill. It becomes the entry in one rename, if the block ends without error."""
        with self.scratch() as scratch:
            draft = scratch / key
            draft.mkdir()
            yield draft
            names = (os.path.relpath(path, draft) for path in _files(draft))
            manifest = {n: _checksum(draft / n) for n in names if "__pycache__" not in n}
            (draft / MANIFEST).write_text(json.dumps(manifest))
            if self.path(key).exists() and not self.shared:
                self._remove(self.path(key))
            self._entries.mkdir(exist_ok=True)
            try:
                draft.rename(self.path(key))
            except OSError:
                if not (self.shared and self.path(key).exists()):  # another job was first
                    raise

    def path(self, key: str) -> Path:
        return self._entries / key

    def workspace(self, key: str) -> Path:
        """A folder that another program keeps as its own cache. It counts toward the limit."""
        self.path(key).mkdir(parents=True, exist_ok=True)
        os.utime(self.path(key))
        return self.keep(self.path(key))

    def keep(self, entry: Path, user: object = None) -> Path:
        """Spare the entry for as long as `user` exists, or else until `release_all`."""
        self._kept[entry] += 1
        if user is not None:
            weakref.finalize(user, self._kept.subtract, [entry])
        return entry

    def release_all(self) -> None:
        """This command needs no entry any more."""
        self._kept = Counter()

    def reserve(self, name: str, entries: Iterable[Path], seconds: float) -> None:
        """Spare more entries, also from later commands, until `release(name)`."""
        self._reservations.mkdir(exist_ok=True)
        path = self._reservations / f"{name}.json"
        keys = _read(path, Reservation).entries | {entry.name for entry in entries}
        replace_text(path, msgspec.json.encode(Reservation(keys, seconds)).decode())

    def release(self, name: str) -> None:
        (self._reservations / f"{name}.json").unlink(missing_ok=True)

    def newest_first(self, prefix: str = "") -> list[Path]:
        entries = self._entries.glob(f"{prefix}*")
        return sorted(entries, key=lambda entry: entry.stat().st_mtime_ns, reverse=True)

    def trim(self) -> None:
        if self.shared:
            return
        sizes = self._entry_sizes()
        excess = sum(sizes.values()) - self.limit
        reservations = [_read(path, Reservation) for path in self._reservations.glob("*.json")]
        for entry in reversed(sizes):
            idle = time.time() - entry.stat().st_mtime
            reserved = any(entry.name in r.entries or idle < r.seconds for r in reservations)
            if excess > 0 and not (self._kept[entry] or reserved):
                self._remove(entry)
                excess -= sizes[entry]

    def _entry_sizes(self) -> dict[Path, int]:
        """The newest first. A full cache takes seconds to walk, so sizes are kept until a use."""
        path = self.root / "sizes.json"
        known = _read(path, dict[str, int])
        sizes, settled = {}, {}
        for entry in self.newest_first():
            key = f"{entry.name} {entry.stat().st_mtime_ns}"
            sizes[entry] = known[key] if key in known else _size(entry)
            if not self._kept[entry]:  # one that is in use may still grow
                settled[key] = sizes[entry]
        replace_text(path, msgspec.json.encode(settled).decode())
        return sizes

    def _remove(self, entry: Path) -> None:
        with self.scratch() as scratch:
            entry.rename(scratch / "removed")
