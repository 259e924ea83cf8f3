"""One command at a time in a folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import BaseFileLock, Timeout

from .console import say


@contextlib.contextmanager
def holding(lock: BaseFileLock, folder: Path) -> Iterator[None]:
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Another command is using {folder}. Waiting for it to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
