"""What the probes in a changed function call. A probed Build has a copy, as `_asv_probes`.

All processes of a case count in one mapped file, which the driver reads whenever it likes. It holds
three rows of doubles, by probe: the entries, the exits of a timed one, and its seconds.
"""

import mmap
import os
import threading
from time import perf_counter

MODULE, FILE = "_asv_probes", "ASV_PROBES"
# In place of a probe's number. Its seconds are those of all outermost timed probes.
WHOLE = 0
ROWS = 3

entries = exits = seconds = memoryview(bytes(8)).cast("d")
# What a timed probe reads when there is nothing in it.
_bias = 0.0


class _Thread(threading.local):
    # How many changed statements it is in.
    depth = 0


thread = _Thread()


class Timed:
    __slots__ = ("_probe", "_started")

    def __init__(self, probe: int) -> None:
        self._probe = probe

    def __enter__(self) -> "Timed":
        entries[self._probe] += 1
        thread.depth += 1
        self._started = perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        spent = perf_counter() - self._started - _bias
        thread.depth = max(0, thread.depth - 1)
        exits[self._probe] += 1
        seconds[self._probe] += spent
        if not thread.depth:
            seconds[WHOLE] += spent

    def end(self, outcome: bool) -> bool:
        self.__exit__()
        return outcome


def begin(probe: int) -> Timed:
    return Timed(probe).__enter__()


def start(size: int) -> None:
    """The copy ends with this call. Until it has a file, it counts in its own memory."""
    global _bias
    _use(bytearray(8 * ROWS * size))
    readings = []
    for _ in range(200):
        seconds[WHOLE] = 0
        with Timed(WHOLE):
            pass
        readings.append(seconds[WHOLE] / 2)
    _bias = min(readings)
    _use(bytearray(8 * ROWS * size))
    os.register_at_fork(after_in_child=lambda: setattr(thread, "depth", 0))
    if file := os.environ.get(FILE):
        _use(_mapped(file))


def attach(file: str) -> None:
    """Count in the file from here on, as the children do. It gets what the imports have counted."""
    os.environ[FILE] = file
    shared = _mapped(file)
    shared[:] = b"".join((entries, exits, seconds))
    _use(shared)


def _mapped(file: str) -> mmap.mmap:
    with open(file, "r+b") as opened:
        return mmap.mmap(opened.fileno(), 0)


def _use(memory: bytearray | mmap.mmap) -> None:
    global entries, exits, seconds
    whole = memoryview(memory).cast("d")
    size = len(whole) // ROWS
    entries, exits, seconds = (whole[row * size : (row + 1) * size] for row in range(ROWS))
