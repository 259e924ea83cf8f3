"""Stops Python's clocks while the driver suspends this process for the other side's turn.

A deadline would otherwise run out meanwhile, and a loop that polls until then would cost less.
"""

import mmap
import sys
import time
from collections.abc import Callable

from .origins import PACKAGES

CLOCKS = ("time", "monotonic", "perf_counter")
# The standard modules that have a name of their own for one of them.
STANDARD = ("time", "timeit", "threading", "queue", "subprocess")


def hold(file: str, suite: str) -> None:
    """The file holds the nanoseconds for which this process has been suspended."""
    with open(file, "rb") as opened:
        suspended = memoryview(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)).cast("q")
    held: dict[int, Callable[[], float]] = {}
    for name in CLOCKS:
        nanoseconds = _less(getattr(time, f"{name}_ns"), suspended)
        held[id(getattr(time, f"{name}_ns"))] = nanoseconds
        held[id(getattr(time, name))] = _in_seconds(nanoseconds)
    for name, module in list(sys.modules.items()):
        if module and name.partition(".")[0] in (*STANDARD, suite, *PACKAGES):
            names = vars(module)
            names.update({key: held[id(v)] for key, v in names.items() if id(v) in held})


def _less(clock: Callable[[], int], suspended: memoryview) -> Callable[[], int]:
    def read() -> int:
        while True:
            before = suspended[0]
            now = clock()
            if suspended[0] == before:  # or we were suspended between the two readings
                return now - before

    return read


def _in_seconds(clock: Callable[[], int]) -> Callable[[], float]:
    return lambda: clock() / 1e9
