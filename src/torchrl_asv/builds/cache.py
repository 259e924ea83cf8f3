"""Immutable folders, stored by the hash of their inputs. An entry is whole or it is absent."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from filelock import FileLock

from ..support.console import say
from ..support.locks import holding

MANIFEST = "manifest.json"


def _sizes(folder: Path) -> dict[str, int]:
    return {
        os.path.relpath(path, folder): os.lstat(path).st_size
        for parent, _, names in os.walk(folder)
        for path in (os.path.join(parent, name) for name in names)
    }


class Cache:
    """Use it inside `locked()`. When it outgrows `limit`, the least recently used entries go."""

    def __init__(self, root: Path, limit: int, shared: bool = False) -> None:
        """Jobs that work for the lock's holder use it `shared`: they add, and never remove."""
        self._shared = shared
        self.root = root
        self.limit = limit
        self._entries = root / "entries"
        self._scratch = root / ("jobs" if shared else "scratch")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other run, then clear what a killed one left."""
        self._entries.mkdir(parents=True, exist_ok=True)
        with holding(FileLock(self.root / "lock"), self.root):
            shutil.rmtree(self._scratch, ignore_errors=True)
            yield

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        self._scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def get(self, key: str) -> Path | None:
        entry = self._entries / key
        if not entry.exists():
            return None
        try:
            manifest = json.loads((entry / MANIFEST).read_text())
            whole = all(os.lstat(entry / name).st_size == size for name, size in manifest.items())
        except (OSError, ValueError):
            whole = False
        if not whole:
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
            sizes = {
                name: size for name, size in _sizes(draft).items() if "__pycache__" not in name
            }
            (draft / MANIFEST).write_text(json.dumps(sizes))
            if self.path(key).exists() and not self._shared:
                self._remove(self.path(key))
            try:
                draft.rename(self.path(key))
            except OSError:
                if not (self._shared and self.path(key).exists()):  # another job was first
                    raise

    def path(self, key: str) -> Path:
        return self._entries / key

    def workspace(self, key: str) -> Path:
        """A folder that another program keeps as its own cache. It counts toward the limit."""
        self.path(key).mkdir(exist_ok=True)
        os.utime(self.path(key))
        return self.path(key)

    def newest_first(self, prefix: str = "") -> list[Path]:
        entries = self._entries.glob(f"{prefix}*")
        return sorted(entries, key=lambda entry: entry.stat().st_mtime_ns, reverse=True)

    def trim(self, in_use: Collection[Path]) -> None:
        if self._shared:
            return
        sizes = {entry: sum(_sizes(entry).values()) for entry in self.newest_first()}
        excess = sum(sizes.values()) - self.limit
        for entry in reversed(sizes):
            if excess > 0 and entry not in in_use:
                self._remove(entry)
                excess -= sizes[entry]

    def _remove(self, entry: Path) -> None:
        with self.scratch() as scratch:
            entry.rename(scratch / "removed")
