"""One trace of a case, on one Build or on two in step: what it runs. No verdict's time is taken."""

import contextlib
import math
import mmap
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from ..suite.cases import Case
from ..worker import probes, tracing
from ..worker.protocol import Close, Trace, Traced
from .cores import Cpus
from .outcomes import NotMeasuredError
from .server import Server
from .slices import SLICE_SECONDS, calls_for
from .turns import Turns

# A first call this long is the only one. Of later ones this long, no functions are counted.
LONG_FIRST_CALL_SECONDS, LONG_CALL_SECONDS = 2, 0.2
# Plain calls show the time in the changed statements: so many slices, or for this long.
SLICES, SLICING_SECONDS = 20, 0.3
# The functions of so many calls are counted, or of as many as take this long, and of a whole cycle.
COUNTED_CALLS, COUNTING_SECONDS = 20, 0.02


class Phase(Enum):
    IMPORT = auto()
    SETUP = auto()
    FIRST_CALL = auto()
    CALLS = auto()
    TEARDOWN = auto()


@dataclass
class Counts:
    """By probe. It holds those that were met."""

    entries: dict[int, float] = field(default_factory=dict)
    seconds: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Lap:
    """One slice of plain calls, for one call."""

    seconds: float
    counts: Counts


@dataclass
class Side:
    problem: NotMeasuredError | None = None
    # The functions in each of the worker's records.
    records: dict[str, set[str]] = field(default_factory=dict)
    traced: Traced = field(default_factory=Traced)
    modules: list[str] = field(default_factory=list)
    phases: dict[Phase, Counts] = field(default_factory=dict)
    laps: list[Lap] = field(default_factory=list)
    # Whether a changed statement had begun and not ended, as one around a worker's loop.
    within_change: bool = False


@dataclass
class CaseTrace:
    case: Case
    sides: list[Side]
    concurrent: bool = False
    # Whether it times a loop. Any other value may follow from the cheapest statement.
    loops: bool = False


class _Counter:
    """Reads the file in which one side's probes count."""

    def __init__(self, file: Path, size: int) -> None:
        self.file = file
        with file.open("w+b") as opened:
            opened.truncate(8 * probes.ROWS * size)
            self._cells = memoryview(mmap.mmap(opened.fileno(), 0)).cast("d")
        self._size = size

    def read(self) -> Sequence[float]:
        return self._cells.tolist()

    def since(self, before: Sequence[float], calls: int = 1) -> Counts:
        rises = [(now - then) / calls for now, then in zip(self.read(), before, strict=True)]
        rows = rises[: self._size], rises[2 * self._size :]
        found = Counts(*({probe: rise for probe, rise in enumerate(row) if rise} for row in rows))
        found.entries.pop(probes.WHOLE, None)
        return found

    def begin_calls(self) -> None:
        self._cells[probes.WHOLE] = 1

    def has_unfinished(self, timed: Sequence[int]) -> bool:
        return any(self._cells[probe] > self._cells[self._size + probe] for probe in timed)


@dataclass
class Tracing:
    servers: Sequence[Server]
    core: Cpus
    # How many probes the Builds have, and which of them are timed.
    probes: int = 0
    timed: Sequence[int] = ()

    def trace(self, case: Case, timeout: float = math.inf) -> CaseTrace:
        found = CaseTrace(case, [Side() for _ in self.servers])
        problems: list[NotMeasuredError | None] = [None] * len(self.servers)
        turns = Turns(problems)
        cache = self.servers[0].context.project.cache
        with contextlib.ExitStack() as folders:
            records = [folders.enter_context(cache.scratch()) for _ in self.servers]
            counters = [_Counter(folder / "probes", self.probes + 1) for folder in records]
            with contextlib.ExitStack() as processes:
                with _phase(Phase.IMPORT, found, counters):
                    for side, server in enumerate(self.servers):
                        file = counters[side].file if self.probes else None
                        opened = server.case(
                            case, records=records[side], probes=file, timeout=timeout
                        )
                        with turns.noting(side):
                            turns.processes[side] = processes.enter_context(opened)
                self._run(turns, found, counters)
            for seen, folder, problem in zip(found.sides, records, problems, strict=True):
                seen.problem = problem
                for name in (tracing.SETUP, tracing.TIMED, tracing.ELSEWHERE):
                    text = (folder / name).read_text("utf-8") if (folder / name).exists() else ""
                    seen.records[name] = set(text.splitlines())
        return found

    def _run(self, turns: Turns, found: CaseTrace, counters: Sequence[_Counter]) -> None:
        with _phase(Phase.SETUP, found, counters):
            turns.set_up(alone=True)
        found.concurrent, found.loops = turns.concurrent, turns.timing is not None
        for counter in counters:
            counter.begin_calls()
        longest = 0.0
        with _phase(Phase.FIRST_CALL, found, counters):
            for side in turns.healthy():
                started, before = time.perf_counter(), counters[side].read()
                with turns.noting(side):
                    found.sides[side].traced = turns.ask(side, Trace(1))
                seconds = time.perf_counter() - started
                found.sides[side].modules = found.sides[side].traced.modules
                found.sides[side].laps = [Lap(seconds, counters[side].since(before))]
                longest = max(longest, seconds)
        if turns.timing and longest < LONG_FIRST_CALL_SECONDS:
            with _phase(Phase.CALLS, found, counters), contextlib.ExitStack() as stack:
                if not (turns.concurrent or found.case.multiprocess):
                    stack.enter_context(turns.pinned(frozenset(sorted(self.core)[-1:])))
                self._call_again(turns, found, counters)
        for side in turns.healthy():
            found.sides[side].within_change = counters[side].has_unfinished(self.timed)
        with _phase(Phase.TEARDOWN, found, counters):
            for side in turns.healthy():
                with turns.noting(side):
                    turns.ask(side, Close())

    def _call_again(self, turns: Turns, found: CaseTrace, counters: Sequence[_Counter]) -> None:
        """Both sides make the same calls, so that their counts can be compared."""
        assert turns.timing
        per_call, calls = 0.0, 1
        until = time.perf_counter() + SLICING_SECONDS
        for number in range(SLICES + 1 if self.probes else 1):
            laps = {}
            for side in turns.healthy()[:: -1 if number % 2 else 1]:
                before = counters[side].read()
                with turns.noting(side):
                    laps[side] = Lap(turns.time(side, calls), counters[side].since(before, calls))
            for side, lap in laps.items():  # the first two only find the length of a slice
                found.sides[side].laps = [*found.sides[side].laps, lap] if number > 1 else [lap]
            per_call = max((lap.seconds for lap in laps.values()), default=0)
            calls = calls_for(turns.timing, SLICE_SECONDS, per_call)
            if time.perf_counter() > until:
                break
        if per_call * turns.timing.cycle > LONG_CALL_SECONDS:
            return
        calls = min(
            calls_for(turns.timing, COUNTING_SECONDS, per_call),
            max(COUNTED_CALLS, turns.timing.cycle),
        )
        with_operations = bool(self.probes) and not (turns.concurrent or found.case.compiles)
        for side in turns.healthy():
            with turns.noting(side):
                found.sides[side].traced = turns.ask(side, Trace(calls, with_operations))


@contextlib.contextmanager
def _phase(phase: Phase, found: CaseTrace, counters: Sequence[_Counter]) -> Iterator[None]:
    befores = [counter.read() for counter in counters]
    yield
    for side, counter, before in zip(found.sides, counters, befores, strict=True):
        side.phases[phase] = counter.since(before)
