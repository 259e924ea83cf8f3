"""A limit on a command's time. Its end stops the work as Ctrl-C does, through every `finally`."""

import contextlib
import math
import signal
import time
from collections.abc import Iterator
from typing import NoReturn


class OutOfTime(KeyboardInterrupt):
    pass


class Budget:
    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds or math.inf
        self._start = time.monotonic()

    @property
    def is_set(self) -> bool:
        return self.seconds < math.inf

    @property
    def spent(self) -> float:
        return time.monotonic() - self._start

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    @contextlib.contextmanager
    def enforced(self) -> Iterator[None]:
        """Raise `OutOfTime` within the block, once it is used up."""
        if not self.is_set:
            yield
            return
        if (left := self.left) <= 0:
            raise OutOfTime
        handler = signal.signal(signal.SIGALRM, _expire)
        try:
            signal.setitimer(signal.ITIMER_REAL, left)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler)


def _expire(*_: object) -> NoReturn:
    raise OutOfTime
