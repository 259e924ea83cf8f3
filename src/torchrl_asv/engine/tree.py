"""What a case's process, its threads and its workers are doing at this moment."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil


def processes(pid: int) -> list[psutil.Process]:
    """The process and its descendants."""
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    return []


def may_be_suspended(tree: Sequence[psutil.Process]) -> bool:
    """Whether it computes, and no part of it would get ahead if its process group stopped now.

    A sleep would run out meanwhile, and a process of another group would work on.
    """
    computing = False
    for process in tree:
        with contextlib.suppress(OSError):  # it has ended
            if os.getpgid(process.pid) != tree[0].pid or sleeps(process.pid):
                return False
            states = (stat.rpartition(b")")[2] for stat in _of_threads(process.pid, "stat"))
            computing = computing or any(state.startswith(b" R") for state in states)
    return computing


def sleeps(pid: int) -> bool:
    """Whether one of its threads is in a sleep, as against any other wait."""
    return any(b"nanosleep" in place for place in _of_threads(pid, "wchan"))


def _of_threads(pid: int, name: str) -> Iterator[bytes]:
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):  # it has ended
                yield (thread / name).read_bytes()
