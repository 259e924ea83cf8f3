"""One case on two Builds at once: both processes stay alive and take turns."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import psutil

from ..builds.builder import Build
from ..suite.cases import Case
from ..verdict.samples import Block, Pair, summarize
from . import single
from .outcomes import NotMeasuredError, SkippedError
from .process import CaseProcess, Timing
from .server import Launch, Server

T = TypeVar("T")
BASE, HEAD = 0, 1

SLICE_SECONDS = 0.003
WARM_UP_SECONDS = 0.015
# A call this long needs no warm-up: its first run is as good as any.
LONG_CALL_SECONDS = 0.25
# A pair is sampled until its ratio is this precise, within these bounds.
PRECISION = 0.01
FEWEST_BLOCKS = 5
LEAST_SECONDS = 0.12
MOST_SECONDS = 1.0
# Workers take seconds to start, so a pair that has them is worth sampling for longer.
MOST_SECONDS_WITH_WORKERS = 5.0
PROFILE_SECONDS = 0.3


@dataclass
class Outcome:
    """Its lists hold base, then head."""

    pair: Pair | None = None
    problems: list[NotMeasuredError | None] = field(default_factory=lambda: [None, None])
    outputs: list[str] = field(default_factory=lambda: ["", ""])


class Sides:
    """Two fresh servers. Their roles and their hash seed follow from `turn`, so both vary."""

    def __init__(self, launch: Launch, builds: Sequence[Build], cases: Sequence[Case], turn: int):
        self._servers = [Server(launch, build, cases, hash_seed=turn + 1) for build in builds]
        self._order = (BASE, HEAD) if turn % 2 == 0 else (HEAD, BASE)
        self._attributes = launch.attributes
        self._core: list[int] | None = None

    def __enter__(self) -> "Sides":
        self._core = _quietest_core()
        try:
            for side in self._order:
                self._servers[side].start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.ExitStack() as stack:
            for server in self._servers:
                stack.callback(server.close)

    def measure(self, case: Case) -> Outcome:
        outcome = Outcome()
        outcome.pair = self._run(case, outcome, lambda turns: self._sample(case, turns))
        return outcome

    def try_out(self, case: Case) -> Outcome:
        """Only whether it runs."""
        outcome = Outcome()
        self._run(case, outcome, lambda turns: [turns.once(side) for side in self._order])
        return outcome

    def profile(self, case: Case, files: Sequence[Path] = ()) -> list[dict[str, Any]] | Outcome:
        """Each side's profile, also saved to `files`; or else the outcome that says why not."""
        outcome = Outcome()
        return self._run(case, outcome, lambda turns: self._profile(case, turns, files)) or outcome

    def _run(self, case: Case, outcome: Outcome, work: Callable[["Turns"], T]) -> T | None:
        """Do `work` with both sides set up. If one drops out, still try the other."""
        with contextlib.ExitStack() as stack:
            turns = Turns(outcome)
            for side in self._order:
                with turns.noting(side):
                    turns.processes[side] = stack.enter_context(self._process(side, case, outcome))
            turns.set_up()
            if self._core and not case.multiprocess and "cpu_affinity" not in self._attributes:
                stack.enter_context(turns.pinned(self._core))
            result = None
            if not any(outcome.problems):
                with contextlib.suppress(NotMeasuredError):
                    result = work(turns)
            for side in turns.healthy():
                with contextlib.suppress(NotMeasuredError):
                    if result is None:
                        turns.once(side)
                    turns.ask(side, "teardown")
        return None if any(outcome.problems) else result

    @contextlib.contextmanager
    def _process(self, side: int, case: Case, outcome: Outcome) -> Iterator[CaseProcess]:
        server = self._servers[side]
        with server.case(case, folder=server.setup_cache(case)) as process:
            yield process
        outcome.outputs[side] = process.output

    def _sample(self, case: Case, turns: "Turns") -> Pair:
        if turns.timing is None:
            values = {side: turns.once(side) for side in self._order}
            return Pair(values[BASE], values[HEAD])
        first, second = self._order
        started = time.perf_counter()
        calls, opening = self._warm_up(turns, turns.timing)
        if not opening:
            started = time.perf_counter()
        most = MOST_SECONDS_WITH_WORKERS if case.multiprocess else MOST_SECONDS
        blocks: list[Block] = []
        while True:
            seconds = opening + [
                turns.time(s, calls) for s in (first, second, second, first)[len(opening) :]
            ]
            opening = []
            slices = {first: (seconds[0], seconds[3]), second: (seconds[1], seconds[2])}
            blocks.append(Block(slices[BASE], slices[HEAD]))
            spent = time.perf_counter() - started
            if spent >= most or (spent >= LEAST_SECONDS and len(blocks) >= FEWEST_BLOCKS):
                pair = summarize(blocks)
                if spent >= most or pair.variance <= PRECISION**2:
                    return pair

    def _warm_up(self, turns: "Turns", timing: Timing) -> tuple[int, list[float]]:
        """The calls in a slice, and any slices already made that the first block can use."""
        first, second = self._order
        opening = [turns.time(side, 1) for side in (first, second)]
        calls = timing.calls_for(0, 1)
        if min(opening) > LONG_CALL_SECONDS and calls == 1 and timing.warmup_time <= 0:
            return calls, opening
        seconds = WARM_UP_SECONDS if timing.warmup_time < 0 else timing.warmup_time
        # `first` goes last, so each side of the first block has one warm slice and one cold one.
        per_call = [turns.warm_up(side, seconds) for side in (second, first)]
        length = self._attributes.get("sample_time", SLICE_SECONDS)
        return timing.calls_for(length, max(per_call)), []

    def _profile(self, case: Case, turns: "Turns", files: Sequence[Path]) -> list[dict[str, Any]]:
        calls = self._warm_up(turns, turns.timing)[0] if turns.timing else 1
        until = time.perf_counter() + PROFILE_SECONDS * (10 if files else 1)
        order = self._order
        while True:
            for side in order:
                turns.ask(side, "profile_calls", calls=calls)
            order = order[::-1]
            if time.perf_counter() > until or not turns.timing:
                break
        # Counting tensor operations would make compiled code compile again.
        return [
            turns.ask(
                side,
                "profile_summary",
                path=str(files[side]) if files else None,
                count=case.set != "compiled",
            )
            for side in (BASE, HEAD)
        ]


class Turns:
    """Lets one side run at a time. The other is stopped, or its workers would run ahead."""

    def __init__(self, outcome: Outcome) -> None:
        self.processes: dict[int, CaseProcess] = {}
        self.timing: Timing | None = None
        self._problems = outcome.problems
        self._running: int | None = None

    def healthy(self) -> list[int]:
        return [side for side in self.processes if not self._problems[side]]

    @contextlib.contextmanager
    def noting(self, side: int) -> Iterator[None]:
        try:
            yield
        except NotMeasuredError as problem:
            self._problems[side] = problem

    def set_up(self) -> None:
        """Untimed, so both sides do it at once."""
        for process in self.processes.values():
            process.send("setup")
        for side, process in self.processes.items():
            with self.noting(side):
                self.timing = process.await_setup()
        for process in self.processes.values():
            process.pause()

    @contextlib.contextmanager
    def pinned(self, core: list[int]) -> Iterator[None]:
        """Both sides on one core, and we with them, since we only run when they do not."""
        allowed = os.sched_getaffinity(0)
        for process in self.processes.values():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(process.pid, core)
        os.sched_setaffinity(0, core)
        try:
            yield
        finally:
            os.sched_setaffinity(0, allowed)

    def ask(self, side: int, action: str, **arguments: Any) -> dict[str, Any]:
        with self._turn(side) as process:
            return process.ask(action, **arguments)

    def time(self, side: int, calls: int) -> float:
        with self._turn(side) as process:
            return process.time(calls)

    def warm_up(self, side: int, seconds: float) -> float:
        assert self.timing
        with self._turn(side) as process:
            return single.warm_up(process, self.timing, seconds)

    def once(self, side: int) -> float:
        with self._turn(side) as process:
            value = process.time(1) if self.timing else process.ask("value")["value"]
            if not math.isfinite(value):
                raise SkippedError(f"it returned {value}")
            return value

    @contextlib.contextmanager
    def _turn(self, side: int) -> Iterator[CaseProcess]:
        if self._running != side:
            if self._running is not None:
                self.processes[self._running].pause()
            self.processes[side].resume()
            self._running = side
        try:
            yield self.processes[side]
        except NotMeasuredError as problem:
            self._problems[side] = problem
            raise


def _quietest_core() -> list[int] | None:
    if not hasattr(os, "sched_getaffinity"):
        return None
    busy = dict(enumerate(psutil.cpu_percent(interval=0.1, percpu=True)))
    return [min(os.sched_getaffinity(0), key=lambda core: (busy.get(core, 0), -core))]
