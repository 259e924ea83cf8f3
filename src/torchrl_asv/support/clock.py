"""A clock that stands still while this process is suspended, as by Ctrl-Z."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# While other threads work, the main one reads the clock more often than this.
UNWATCHED_SECONDS = 0.5


class Clock:
    def __init__(self) -> None:
        self.suspensions = 0
        self._lost = 0.0
        self._read_at = time.monotonic()

    def now(self) -> float:
        if threading.current_thread() is not threading.main_thread():
            # Only the main thread learns of a suspension, and another may wake before it.
            return min(time.monotonic(), self._read_at + UNWATCHED_SECONDS) - self._lost
        self._read_at = time.monotonic()
        return self._read_at - self._lost

    def resume(self, *_: object) -> None:
        """For SIGCONT. The process may have stopped at any time since the last reading."""
        moment = time.monotonic()
        self._lost = self._lost + moment - self._read_at
        self._read_at = moment
        self.suspensions += 1


clock = Clock()


def undisturbed(work: Callable[[], T]) -> T:
    """Its result from a run during which we were not suspended while what we measure ran on."""
    while True:
        suspensions, result = clock.suspensions, work()
        if suspensions == clock.suspensions:
            return result
