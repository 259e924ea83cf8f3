"""The driver's handle on the process of one case."""

import contextlib
import dataclasses
import functools
import math
import os
import selectors
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..builds.builder import Build
from ..support.clock import clock
from ..support.errors import Error
from ..support.processes import HEARTBEAT_SECONDS, OUTSIDE_SIGNALS, exhaustion, signal_group
from ..support.progress import Progress
from ..support.threads import TICK_SECONDS, checkpoint
from ..worker.channel import Channel
from ..worker.serving import ABSENT
from .outcomes import (
    FailedError,
    KilledError,
    MachineFaultError,
    NotMeasuredError,
    PerCall,
    SkippedError,
    TimedOutError,
)

KEPT_OUTPUT_BYTES = 2**16
WAIT_SECONDS = 1


@dataclasses.dataclass(frozen=True)
class Timing:
    """A timed benchmark's attributes. The first four are asv's."""

    number: int
    repeat: int | list[float]
    sample_time: float
    warmup_time: float
    # Calls differ within a period of this many, so a sample holds whole periods.
    cycle: int
    # Whether a call may be stopped midway: it is timed by the wall clock, and nothing, such as a
    # GPU, goes on meanwhile.
    suspendable: bool

    def shared_with(self, other: "Timing") -> "Timing":
        """One that suits both sides, whose `setup` may have set different attributes."""
        return dataclasses.replace(
            self,
            number=min(filter(None, (self.number, other.number)), default=0),
            warmup_time=max(self.warmup_time, other.warmup_time),
            cycle=math.lcm(self.cycle, other.cycle),
            suspendable=self.suspendable and other.suspendable,
        )

    def calls_for(self, seconds: float, per_call: float) -> int:
        """How many calls make a sample of about that length."""
        if self.number:
            return self.number
        return max(1, math.ceil(seconds / max(per_call, 1e-8) / self.cycle)) * self.cycle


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
        end: Callable[[], int | None],
    ):
        """`end` ends whatever is left of it, and gives its exit code."""
        self._name = name
        self.pid = pid
        self.failure: NotMeasuredError | None = None
        # Whether its `setup` has started threads or processes.
        self.concurrent = False
        self.per_call: PerCall | None = None
        self._end = functools.cache(end)
        self._channel = channel
        self._build = build
        self._timeout = self._time_left = timeout
        self._waited = 0.0
        self._pipe = output
        self._output = bytearray()
        os.set_blocking(output, False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(channel, selectors.EVENT_READ)
        self._selector.register(output, selectors.EVENT_READ)

    @property
    def output(self) -> str:
        return self._output.decode(errors="replace")

    def load(self, module: str, seconds: float) -> None:
        """Have it import the module, within a time limit of its own."""
        self._time_left = seconds
        self.ask("load", module=module)
        self._time_left = self._timeout

    def setup(self) -> Timing | None:
        return self.after_setup(self.ask("setup"))

    def after_setup(self, reply: dict[str, Any]) -> Timing | None:
        """The case's timing attributes; None for one that gives a value and is not timed."""
        self.concurrent = reply["concurrent"]
        self.per_call = reply.get("per_call")
        for name, folder in self._build.folders.items():
            origin = reply["origins"][name]
            if not origin or not Path(origin).is_relative_to(folder):
                raise Error(
                    f"The worker took {name} from {origin}, not from the Build in {folder}."
                    " Remove what replaces it in the suite, or delete .asv/env."
                )
        return reply["timing"] and Timing(**reply["timing"])

    def time(self, calls: int) -> float:
        """Seconds per call."""
        return self.ask("time", calls=calls)["seconds"] / calls

    def value(self) -> float:
        value = self.ask("value")["value"]
        if not math.isfinite(value):
            raise SkippedError(f"it returned {value}")
        return value

    def ask(self, action: str, **arguments: Any) -> dict[str, Any]:
        self.send(action, **arguments)
        while (reply := self.poll(WAIT_SECONDS)) is None:
            pass
        return reply

    def send(self, action: str, **arguments: Any) -> None:
        with contextlib.suppress(OSError):  # `receive` reports its death
            self._channel.post(action=action, **arguments)

    def poll(self, seconds: float) -> dict[str, Any] | None:
        """Its reply, if that comes within `seconds`."""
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
                return self._take()
            if clock.now() >= until:
                return None
        reason = (
            f"it timed out after {self._timeout:g} s (raise the limit: TORCHRL_ASV_TIMEOUT=SECONDS)"
        )
        raise self._noted(TimedOutError(reason))

    def pause(self) -> None:
        signal_group(self.pid, signal.SIGSTOP)

    def resume(self) -> None:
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
            Progress().show(f"  still working after {self._waited:.0f} s ({where})")

    def _take(self) -> dict[str, Any]:
        try:
            reply = self._channel.take()
        except (EOFError, OSError):
            signal_group(self.pid)
            status = self._end()
            raise self._failed(f"its process {ending(status)}", status) from None
        if "skipped" in reply:
            raise self._noted(SkippedError(reply["skipped"]))
        if "failed" in reply:
            raise self._failed(reply["failed"])
        return reply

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
