"""The driver's handle on the process of one case."""

import contextlib
import math
import os
import selectors
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..builds.builder import Build
from ..support.errors import Error
from ..support.processes import signal_group
from ..worker.channel import Channel
from .outcomes import FailedError, NotMeasuredError, SkippedError, TimedOutError

KEPT_OUTPUT_BYTES = 2**16


@dataclass(frozen=True)
class Timing:
    """A timed benchmark's attributes. The first four are asv's."""

    number: int
    repeat: int | list[float]
    sample_time: float
    warmup_time: float
    # Calls differ within a period of this many, so a sample holds whole periods.
    cycle: int
    # Whether a call may be stopped midway: it is timed by the wall clock, and no GPU works on.
    suspendable: bool

    def calls_for(self, seconds: float, per_call: float) -> int:
        """How many calls make a sample of about that length."""
        if self.number:
            return self.number
        return max(1, math.ceil(seconds / max(per_call, 1e-8) / self.cycle)) * self.cycle


class CaseProcess:
    """All the waiting for it, together, may take `timeout` seconds, whatever it prints."""

    def __init__(self, pid: int, channel: Channel, output: int, timeout: float, build: Build):
        self.pid = pid
        self.failure: NotMeasuredError | None = None
        self.died = False
        self._channel = channel
        self._build = build
        self._timeout = self._time_left = timeout
        self._pipe = output
        self._output = bytearray()
        os.set_blocking(output, False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(channel, selectors.EVENT_READ)
        self._selector.register(output, selectors.EVENT_READ)

    @property
    def output(self) -> str:
        return self._output.decode(errors="replace")

    def setup(self) -> Timing | None:
        self.send("setup")
        return self.await_setup()

    def await_setup(self) -> Timing | None:
        """The case's timing attributes; None for one that gives a value and is not timed."""
        reply = self.receive()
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

    def ask(self, action: str, **arguments: Any) -> dict[str, Any]:
        self.send(action, **arguments)
        return self.receive()

    def send(self, action: str, **arguments: Any) -> None:
        with contextlib.suppress(OSError):  # `receive` reports its death
            self._channel.post(action=action, **arguments)

    def receive(self) -> dict[str, Any]:
        while (reply := self.poll(self._time_left)) is None:
            pass
        return reply

    def poll(self, seconds: float) -> dict[str, Any] | None:
        """Its reply, if that comes within `seconds`."""
        until = time.perf_counter() + seconds
        while self._time_left > 0:
            started = time.perf_counter()
            events = self._selector.select(max(0, min(until - started, self._time_left)))
            ready = [key.fileobj for key, _ in events]
            if self._pipe in ready:
                self._read_output()
            self._time_left -= time.perf_counter() - started
            if self._channel in ready:
                return self._take()
            if time.perf_counter() >= until:
                return None
        reason = f"it timed out after {self._timeout:g} s (raise the limit: -a timeout=N)"
        raise self._noted(TimedOutError(reason))

    def pause(self) -> None:
        signal_group(self.pid, signal.SIGSTOP)

    def resume(self) -> None:
        signal_group(self.pid, signal.SIGCONT)

    def close(self) -> None:
        self._read_output()
        self._selector.close()
        self._channel.close()
        os.close(self._pipe)

    def _take(self) -> dict[str, Any]:
        try:
            reply = self._channel.take()
        except (EOFError, OSError):
            self.died = True
            raise self._noted(FailedError("its process died")) from None
        if "skipped" in reply:
            raise self._noted(SkippedError(reply["skipped"]))
        if "failed" in reply:
            raise self._noted(FailedError(reply["failed"]))
        return reply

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
