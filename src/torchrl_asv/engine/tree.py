"""What a case's process, its threads and its workers are doing at this moment."""

import contextlib
import os
from collections.abc import Sequence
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
            if os.getpgid(process.pid) != tree[0].pid:
                return False
            for thread in Path(f"/proc/{process.pid}/task").iterdir():
                if (thread / "stat").read_bytes().rpartition(b")")[2].startswith(b" R"):
                    computing = True
                elif b"nanosleep" in (thread / "wchan").read_bytes():
                    return False
    return computing
