"""Temporary folders that go away even when their command is killed: the next one clears them."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

# It is short, since sockets go into these folders and their paths have a limit.
PREFIX = ".rlasv-"
LOCK = ".lock"


@contextlib.contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder, by default in TMPDIR. A locked file beside it shows that it is in use."""
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    clear_abandoned(parent)
    descriptor, name = tempfile.mkstemp(LOCK, PREFIX, parent)
    lock = Path(name)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        lock.with_suffix("").mkdir(mode=0o700)
        yield lock.with_suffix("")
    finally:
        _remove(lock)
        os.close(descriptor)


def clear_abandoned(parent: Path) -> None:
    """Remove our temporary folders there whose commands have died."""
    for lock in parent.glob(f"{PREFIX}*{LOCK}"):
        with contextlib.suppress(OSError):  # it is in use, or another command was first
            if lock.lstat().st_uid == os.getuid():
                with lock.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(lock)


def _remove(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    lock.unlink(missing_ok=True)
