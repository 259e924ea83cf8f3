"""Two live processes of one case, of which one runs at a time."""

import contextlib
import random
import time
from collections.abc import Iterator, Sequence

import psutil

from ..support.clock import clock
from ..worker.protocol import Message, Reply, SetUp, Time, Timing
from . import cores, figures, slices, tree
from .outcomes import NotMeasuredError
from .process import CaseProcess

# How long a side runs before a long call is suspended for the other's. Each suspension costs cold
# caches, which make a wait look smaller beside the work.
QUANTUM_SECONDS = 0.01
# The range with threads or workers. A timeout that runs while another of them computes also runs in
# the other side's turn. Longer turns make that rarer, and uneven ones make it count in proportion.
CONCURRENT_QUANTUM_SECONDS = (0.015, 0.045)
SETUP_POLL_SECONDS, WATCH_SECONDS = 0.02, 1


class NeedsMachineError(Exception):
    """The case has threads or processes of its own, and other jobs hold the cores."""


class Turns:
    """Lets one side run at a time. The other is stopped, or its workers would run ahead."""

    def __init__(self, problems: list[NotMeasuredError | None]) -> None:
        self.processes: dict[int, CaseProcess] = {}
        self.timing: Timing | None = None
        self.setup_seconds = 0.0
        self._problems = problems
        self._running: int | None = None

    @property
    def concurrent(self) -> bool:
        """Whether either side's `setup` has started threads or processes."""
        return any(process.concurrent for process in self.processes.values())

    def healthy(self) -> list[int]:
        return [side for side in self.processes if not self._problems[side]]

    @contextlib.contextmanager
    def noting(self, side: int) -> Iterator[None]:
        try:
            yield
        except NotMeasuredError as problem:
            self._problems[side] = problem

    def set_up(self, alone: bool) -> None:
        """Untimed, so both sides do it at once. `alone` says that no other pair is running."""
        started, seen = time.perf_counter(), set[psutil.Process]()

        def watch() -> None:
            """Workers could starve on this one core until the case times out."""
            if not alone:
                workers = {w for p in self.processes.values() for w in tree.processes(p.pid)[1:]}
                if workers & seen:
                    raise NeedsMachineError
                seen.update(workers)

        for process in self.processes.values():
            process.send(SetUp())
        pending, watched = dict(self.processes), started
        while pending:
            for side in list(pending):
                self._await_setup(side, pending)
            if pending and time.perf_counter() > watched + WATCH_SECONDS:
                watched = time.perf_counter()
                watch()
        if self.concurrent and not alone:
            raise NeedsMachineError
        for process in self.processes.values():
            process.pause()
        self.setup_seconds = time.perf_counter() - started

    def _await_setup(self, side: int, pending: dict[int, CaseProcess]) -> None:
        """Wait a moment for one side. The other works meanwhile, so its time runs too."""
        process, started = pending.pop(side), clock.now()
        others = list(pending.values())
        with self.noting(side):
            if not process.poll(SETUP_POLL_SECONDS):
                pending[side] = process
            elif timing := process.after_setup(process.reply_to(SetUp())):
                self.timing = slices.shared(timing, self.timing or timing)
        for other in others:
            other.spend(clock.now() - started)

    @contextlib.contextmanager
    def pinned(self, cpu: cores.Cpus) -> Iterator[None]:
        """Both sides on one core, and we with them, since we only run when they do not."""
        allowed = cores.allowed()
        for pid in (0, *(process.pid for process in self.processes.values())):
            cores.pin(pid, cpu)
        try:
            yield
        finally:
            cores.pin(0, allowed)

    def ask(self, side: int, request: Message[Reply]) -> Reply:
        with self.turn(side) as process:
            return process.ask(request)

    def ask_at_once(self, request: Message[Reply]) -> dict[int, Reply]:
        """Of each healthy side, for what is not timed."""
        self._pause()
        for side in (sides := self.healthy()):
            self.processes[side].resume()
            self.processes[side].send(request)
        replies = {}
        for side in sides:
            with self.noting(side):
                replies[side] = self.processes[side].reply_to(request)
            self.processes[side].pause()
        return replies

    def time(self, side: int, calls: int) -> float:
        with self.turn(side) as process:
            return process.time(calls)

    def time_together(self, order: Sequence[int], calls: Sequence[int] = (1, 1)) -> list[float]:
        """Each side's seconds per call, suspended in turns, so that both meet the same machine.

        A side is suspended only while it computes. Its sleeps, and the waits in which nothing of
        it computes, count in full.
        """
        groups = {side: tree.processes(self.processes[side].pid) for side in order}
        if all(len(group) == 1 for group in groups.values()):  # or workers' clocks would differ
            for side in order:
                with self.turn(side) as process:
                    process.hold_clocks()
        seconds = dict.fromkeys(order, 0.0)
        self._pause()  # or the side that ran last would start before its clock does
        for side in order:
            self.processes[side].send(Time(calls[side]))
        unfinished = list(order)
        while unfinished:
            for side in order:
                if side not in unfinished:
                    self._pass_turn(bool(unfinished))
                    continue
                started = time.perf_counter()  # first: once resumed, the side may run before we do
                try:
                    with self.turn(side) as process:
                        finished = self._run_a_turn(process, groups[side])
                        seconds[side] += time.perf_counter() - started
                        if finished:
                            process.reply_to(Time(calls[side]))
                except NotMeasuredError:
                    finished = True  # noted; the other side still owes its answer
                if finished:
                    unfinished.remove(side)
        if problem := next(filter(None, self._problems), None):
            raise problem
        return [seconds[side] / calls[side] for side in order]

    def _run_a_turn(self, process: CaseProcess, group: list[psutil.Process]) -> bool:
        """Until it has replied, which is returned, or may be suspended."""
        while not process.poll(self._quantum()):
            if tree.may_be_suspended(group):
                return False
            group[:] = tree.processes(process.pid)  # the call may start some
            process.resume()  # Linux leaves a child stopped if its fork spanned a stop and a resume
        return True

    def warm_up(self, side: int, seconds: float) -> float:
        assert self.timing
        with self.turn(side) as process:
            return slices.warm_up(process, self.timing, seconds)

    def once(self, side: int) -> float:
        with self.turn(side) as process:
            value = process.time(1) if self.timing else process.value()
        if problem := figures.of_two_units(
            [self.processes[s].unit for s in sorted(self.processes)]
        ):
            self._problems[:] = problem, problem
            raise problem
        return value

    def catch_up(self, side: int) -> None:
        """The other side has dropped out. This one may fail too, after as many calls."""
        behind = max(each.calls for each in self.processes.values()) - self.processes[side].calls
        if behind > 1:
            self.time(side, behind)
        else:
            self.once(side)

    def _quantum(self) -> float:
        return random.uniform(*CONCURRENT_QUANTUM_SECONDS) if self.concurrent else QUANTUM_SECONDS

    def _pass_turn(self, needed: bool) -> None:
        """A finished side still uses up its turn, or code that reads the clock would speed up."""
        if needed and self._running is not None:
            self._pause()
            until = time.perf_counter() + self._quantum()
            while time.perf_counter() < until:
                time.sleep(0)  # which lets the threads of other jobs run

    def _pause(self) -> None:
        if self._running is not None:
            self.processes[self._running].pause()
            self._running = None

    @contextlib.contextmanager
    def turn(self, side: int) -> Iterator[CaseProcess]:
        """The side runs, and the other is stopped."""
        if self._running != side:
            self._pause()
            self.processes[side].resume()
            self._running = side
        try:
            yield self.processes[side]
        except NotMeasuredError as problem:
            self._problems[side] = problem
            raise
