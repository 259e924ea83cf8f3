"""The driver's handle on the process of one case."""

import contextlib
import functools
import math
import mmap
import os
import selectors
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

from ..builds.builder import Build
from ..support.clock import clock
from ..support.errors import Error
from ..support.processes import HEARTBEAT_SECONDS, OUTSIDE_SIGNALS, exhaustion, signal_group
from ..support.progress import heartbeat
from ..support.threads import TICK_SECONDS, checkpoint
from ..worker.channel import Channel
from ..worker.colours import uncoloured
from ..worker.errors import ABSENT
from ..worker.protocol import (
    Failed,
    HoldClocks,
    Import,
    Message,
    PerCall,
    Ready,
    Reply,
    SetUp,
    Skipped,
    Time,
    Timing,
    Value,
)
from .outcomes import (
    FailedError,
    KilledError,
    MachineFaultError,
    NotMeasuredError,
    SkippedError,
    TimedOutError,
)

KEPT_OUTPUT_BYTES = 2**16
WAIT_SECONDS = 1


class CaseProcess:
    """All the waiting for it, together, may take `timeout` seconds, whatever it prints."""

    def __init__(
        self,
        name: str,
        pid: int,
        channel: Channel,
        output: int,
        timeout: float,
        build: Build,
        folder: Path,
        end: Callable[[], int | None],
    ):
        """The `folder` is its own. `end` ends whatever is left of it, and gives its exit code."""
        self._name = name
        self.pid = pid
        self.folder = folder
        self.failure: NotMeasuredError | None = None
        # Whether its `setup` has started threads or processes.
        self.concurrent = False
        self.per_call: PerCall | None = None
        # That of its value, once it has given one.
        self.unit: str | None = None
        # How many it was asked to time.
        self.calls = 0
        self._end = functools.cache(end)
        self._channel = channel
        self._build = build
        self._timeout = self._time_left = timeout
        self._waited = 0.0
        self._paused_at = 0
        self._paused_for: memoryview | None = None
        self._pipe = output
        self._output = bytearray()
        os.set_blocking(output, False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(channel, selectors.EVENT_READ)
        self._selector.register(output, selectors.EVENT_READ)

    @property
    def output(self) -> str:
        return uncoloured(self._output.decode(errors="replace"))

    def load(self, request: Import, seconds: float) -> None:
        """Have it import, within a time limit of its own."""
        self._time_left = seconds
        self.ask(request)
        self._time_left = self._timeout

    def setup(self) -> Timing | None:
        return self.after_setup(self.ask(SetUp()))

    def after_setup(self, ready: Ready) -> Timing | None:
        """The case's timing attributes; None for one that gives a value and is not timed."""
        self.concurrent = ready.concurrent
        self.per_call = ready.per_call
        for name, folder in self._build.folders.items():
            origin = ready.origins[name]
            if not origin or not Path(origin).is_relative_to(folder):
                raise Error(
                    f"The worker took {name} from {origin}, not from the Build in {folder}."
                    " Remove what replaces it in the suite, or delete .asv/env."
                )
        return ready.timing

    def time(self, calls: int) -> float:
        """Seconds per call, without the time in which other programs had its core."""
        self.calls += calls
        timed = self.ask(Time(calls))
        return (timed.seconds - timed.waited) / calls

    def value(self) -> float:
        amount = self.ask(Value())
        if not math.isfinite(amount.value):
            raise SkippedError(f"it returned {amount.value}")
        self.unit = amount.unit
        return amount.value

    def ask(self, request: Message[Reply]) -> Reply:
        self.send(request)
        return self.reply_to(request)

    def send(self, request: Message[Reply]) -> None:
        with contextlib.suppress(OSError):  # `reply_to` reports its death
            self._channel.post(request)

    def reply_to(self, request: Message[Reply]) -> Reply:
        """Wait for it. The request must be the last that was sent."""
        while not self.poll(WAIT_SECONDS):
            pass
        try:
            reply = self._channel.take()
        except (EOFError, OSError):
            signal_group(self.pid)
            status = self._end()
            raise self._failed(f"its process {ending(status)}", status) from None
        if isinstance(reply, Skipped):
            raise self._noted(SkippedError(uncoloured(reply.reason)))
        if isinstance(reply, Failed):
            raise self._failed(uncoloured(reply.reason))
        return cast(Reply, reply)

    def poll(self, seconds: float) -> bool:
        """Whether it has replied, or died, within `seconds`."""
        until = clock.now() + seconds
        while self._time_left > 0:
            checkpoint()
            started = clock.now()
            wait = min(until - started, self._time_left, TICK_SECONDS)
            events = self._selector.select(max(0, wait))
            ready = [key.fileobj for key, _ in events]
            if self._pipe in ready:
                self._read_output()
            self.spend(clock.now() - started)
            if self._channel in ready:
                return True
            if clock.now() >= until:
                return False
        reason = (
            f"it timed out after {self._timeout:g} s (raise the limit: TORCHRL_ASV_TIMEOUT=SECONDS)"
        )
        raise self._noted(TimedOutError(reason))

    def hold_clocks(self) -> None:
        """From here on, its clocks stand still while it is paused."""
        if self._paused_for is None:
            with (file := self.folder / "paused").open("w+b") as opened:
                opened.truncate(8)
                self._paused_for = memoryview(mmap.mmap(opened.fileno(), 0)).cast("q")
            self.ask(HoldClocks(str(file)))

    def pause(self) -> None:
        signal_group(self.pid, signal.SIGSTOP)
        self._paused_at = time.monotonic_ns()

    def resume(self) -> None:
        if self._paused_for is not None and self._paused_at:
            self._paused_for[0] += time.monotonic_ns() - self._paused_at
        self._paused_at = 0
        signal_group(self.pid, signal.SIGCONT)

    def close(self) -> None:
        signal_group(self.pid)
        try:
            self._end()
            self._read_output()
            if self.failure:
                self.failure.output = self.output
        finally:
            self._selector.close()
            self._channel.close()
            os.close(self._pipe)

    def spend(self, seconds: float) -> None:
        """Count time in which it ran toward its timeout."""
        beats = self._waited // HEARTBEAT_SECONDS
        self._waited += seconds
        self._time_left -= seconds
        if self._waited // HEARTBEAT_SECONDS > beats:
            where = f"{self._name} on {self._build.commit.label}"
            heartbeat(f"still working after {self._waited:.0f} s ({where})")

    def _failed(self, reason: str, status: int | None = None) -> NotMeasuredError:
        self._read_output()
        if absent := self._build.runtime.missed_simulator(f"{reason}\n{self.output}"):
            return self._noted(SkippedError(f"package absent: the environment has no {absent}"))
        if self._build.runtime.of_the_past and ABSENT.match(reason):
            return self._noted(SkippedError(f"API absent: {reason}"))
        return self._noted(failure(reason, self._build, status))

    def _noted(self, failure: NotMeasuredError) -> NotMeasuredError:
        self.failure = failure
        return failure

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            chunk = os.read(self._pipe, KEPT_OUTPUT_BYTES)
            if not chunk and self._pipe in self._selector.get_map():
                self._selector.unregister(self._pipe)
            self._output += chunk
            del self._output[:-KEPT_OUTPUT_BYTES]


def failure(reason: str, build: Build, status: int | None = None) -> FailedError:
    """The machine's fault or the case's own, by the reason and the process's exit code."""
    if sign := exhaustion(reason, build.torchrl_folder):
        return MachineFaultError(reason if sign in reason else f"{reason}, and {sign}")
    return (KilledError if status and -status in OUTSIDE_SIGNALS else FailedError)(reason)


def ending(status: int | None) -> str:
    if status is None:
        return "died, and its fork server too"
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
