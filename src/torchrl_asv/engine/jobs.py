"""Runs the tries of a round in several threads, each on cores of its own."""

import queue
import sys
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from ..suite.tasks import Task
from ..support.clock import clock
from ..support.threads import TICK_SECONDS, Cancellable, CancelledError, checkpoint
from . import cores

T = TypeVar("T")

# A job helps with a round that has begun, and imports for it, if this many cases are left for each.
CASES_FOR_JOINING = 4
# A plan lists the likeliest changes first. Every round of a long one starts with so many of them.
URGENT_CASES = 4
# Python lets a thread run for 5 ms, which is half of a side's turn in a long call.
SWITCH_SECONDS = 1e-4


def _ordered(tasks: Sequence[Task], round_number: int) -> list[Task]:
    """Rounds go different ways, so that a verdict can spare the other rounds' pairs."""
    urgent = min(URGENT_CASES, len(tasks) // URGENT_CASES)
    return [*tasks[:urgent], *tasks[urgent:][:: -1 if round_number % 2 else 1]]


class WorkQueue:
    """The cases that are still to be tried in each round. Any thread may use it."""

    def __init__(self, plan: Mapping[int, Sequence[Task]], wanted: Callable[[Task], bool]) -> None:
        self._left = {number: _ordered(tasks, number) for number, tasks in plan.items()}
        self._wanted = wanted
        self._jobs = Counter[int]()
        self._lock = threading.Lock()

    def join(self) -> tuple[int, int] | None:
        """The round that most needs another job, and how many jobs have had it before."""
        with self._lock:
            shares = {
                round_number: len(left) / (self._jobs[round_number] + 1)
                for round_number, left in self._left.items()
            }
            open_rounds = [
                round_number
                for round_number, share in shares.items()
                if share >= (CASES_FOR_JOINING if self._jobs[round_number] else 1)
            ]
            if not open_rounds:
                return None
            round_number = min(
                open_rounds,
                key=lambda round_number: (bool(self._jobs[round_number]), -shares[round_number]),
            )
            self._jobs[round_number] += 1
            return round_number, self._jobs[round_number] - 1

    def tasks(self, round_number: int) -> Iterator[Task]:
        while True:
            with self._lock:
                if not self._left[round_number]:
                    return
                task = self._left[round_number].pop(0)
            if self._wanted(task):
                yield task


class Jobs(Generic[T]):
    """A job waits while its result is handled, so that the handling finds an idle core."""

    def __init__(self, work: Callable[[cores.Cpus], Generator[T, None, None]]) -> None:
        self._work = work
        self._results: queue.Queue[tuple[T, threading.Event] | BaseException | None] = queue.Queue()

    def run(self, shares: Sequence[cores.Cpus]) -> Generator[T, None, None]:
        """What `work` yields on each share of the cores. All jobs end with the generator."""
        sys.setswitchinterval(SWITCH_SECONDS)
        threads = [Cancellable(target=self._job, args=[share], daemon=True) for share in shares]
        started, running = [], len(threads)
        try:
            clock.now()
            for thread in threads:
                started.append(thread)
                thread.start()
            while running:
                try:
                    result = self._results.get(timeout=TICK_SECONDS)
                except queue.Empty:
                    continue
                finally:
                    clock.now()
                if isinstance(result, BaseException):
                    raise result
                if result:
                    yield result[0]
                    result[1].set()
                else:
                    running -= 1
        finally:
            for thread in started:
                thread.cancelled = True
            while alive := [thread for thread in started if thread.is_alive()]:
                alive[0].join(TICK_SECONDS)
                clock.now()

    def _job(self, share: cores.Cpus) -> None:
        try:
            cores.pin(0, share)
            for result in self._work(share):
                self._results.put((result, handled := threading.Event()))
                while not handled.wait(TICK_SECONDS):
                    checkpoint()
        except CancelledError:
            pass
        except BaseException as error:
            self._results.put(error)
        finally:
            self._results.put(None)
