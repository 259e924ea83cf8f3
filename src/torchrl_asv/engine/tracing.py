"""One trace of a case, on one Build or on two in step: what it runs. No verdict's time is taken."""

import contextlib
import math
import mmap
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from ..suite.cases import Case
from ..worker import probes, tracing
from ..worker.protocol import Close, CountWork, FindWaits, Timing, Trace, Traced, Wait
from .cores import Cpus
from .outcomes import NotMeasuredError
from .server import Server
from .slices import SLICE_SECONDS, calls_for
from .turns import Turns

# A first call this long is the only one. Of later ones this long, no work is counted.
LONG_FIRST_CALL_SECONDS, LONG_CALL_SECONDS = 1, 0.1
# Plain calls show the time in the changed statements: so many slices, or for this long; or for
# that long, if they have executed any.
SLICES, SLICING_SECONDS, SLICING_SECONDS_IF_MET = 20, 0.2, 0.7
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
    # The functions in each of the worker's records, if they were recorded.
    records: dict[str, set[str]] = field(default_factory=dict)
    traced: Traced = field(default_factory=Traced)
    # What its calls do outside the changed statements, if that was counted.
    work: dict[str, int] = field(default_factory=dict)
    # Where one call would wait for a device, if that was watched.
    waits: list[Wait] | None = None
    phases: dict[Phase, Counts] = field(default_factory=dict)
    phase_seconds: dict[Phase, float] = field(default_factory=dict)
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

    def has_entered(self, probes: Collection[int]) -> bool:
        return any(self._cells[probe] for probe in probes)

    def has_unfinished(self, timed: Sequence[int]) -> bool:
        return any(self._cells[probe] > self._cells[self._size + probe] for probe in timed)


@dataclass(frozen=True)
class ProbeTable:
    """How many probes the Builds have, those at changed statements, and those that take a time."""

    count: int = 0
    changed: Collection[int] = ()
    timed: Sequence[int] = ()


class Tracing:
    """With `functions`, it records all that run, which takes several times as long."""

    def __init__(self, case: Case, table: ProbeTable, functions: bool, core: Cpus) -> None:
        self._case = case
        self._table = table
        self._functions = functions
        self._core = core

    def run(self, servers: Sequence[Server], timeout: float = math.inf) -> CaseTrace:
        found = self._found = CaseTrace(self._case, [Side() for _ in servers])
        problems: list[NotMeasuredError | None] = [None] * len(servers)
        turns = self._turns = Turns(problems)
        cache = servers[0].context.project.cache
        with contextlib.ExitStack() as stack:
            folders = [stack.enter_context(cache.scratch()) for _ in servers]
            self._counters = [_Counter(each / "probes", self._table.count + 1) for each in folders]
            with contextlib.ExitStack() as processes:
                with self._phase(Phase.IMPORT):
                    for side, server in enumerate(servers):
                        opened = server.case(
                            self._case,
                            records=folders[side] if self._functions else None,
                            probes=self._counters[side].file if self._table.count else None,
                            timeout=timeout,
                        )
                        with turns.noting(side):
                            turns.processes[side] = processes.enter_context(opened)
                self._run_case()
            for seen, folder, problem in zip(found.sides, folders, problems, strict=True):
                seen.problem = problem
                for name in (tracing.SETUP, tracing.TIMED) if self._functions else ():
                    text = (folder / name).read_text("utf-8") if (folder / name).exists() else ""
                    seen.records[name] = set(text.splitlines())
        return found

    def _run_case(self) -> None:
        turns, found = self._turns, self._found
        with self._phase(Phase.SETUP):
            turns.set_up(alone=True)
        found.concurrent, found.loops = turns.concurrent, turns.timing is not None
        with self._phase(Phase.FIRST_CALL):
            for side, traced in turns.ask_at_once(Trace(1)).items():
                found.sides[side].traced = traced
        seconds = found.sides[0].phase_seconds[Phase.FIRST_CALL]
        for seen in found.sides:
            seen.laps = [Lap(seconds, seen.phases[Phase.FIRST_CALL])]
        if turns.timing and seconds < LONG_FIRST_CALL_SECONDS:
            with self._phase(Phase.CALLS), contextlib.ExitStack() as stack:
                if not (turns.concurrent or self._case.multiprocess):
                    stack.enter_context(turns.pinned(frozenset(sorted(self._core)[-1:])))
                self._count(turns.timing, self._run_laps(turns.timing))
        for side in turns.healthy():
            found.sides[side].within_change = self._counters[side].has_unfinished(self._table.timed)
        if self._may_newly_wait():
            for side, waits in turns.ask_at_once(FindWaits()).items():
                found.sides[side].waits = waits
        with self._phase(Phase.TEARDOWN):
            turns.ask_at_once(Close())

    def _run_laps(self, timing: Timing) -> float:
        """Both sides make the same calls, so their counts compare. Returns a call's seconds."""
        turns, per_call, calls, started = self._turns, 0.0, 1, time.perf_counter()
        for number in range(SLICES + 1 if self._table.count else 1):
            laps = {}
            for side in turns.healthy()[:: -1 if number % 2 else 1]:
                counter = self._counters[side]
                before = counter.read()
                with turns.noting(side):
                    laps[side] = Lap(turns.time(side, calls), counter.since(before, calls))
            for side, lap in laps.items():  # the first only finds the length of a slice
                seen = self._found.sides[side]
                seen.laps = [*seen.laps, lap] if number > 1 else [lap]
            per_call = max((lap.seconds for lap in laps.values()), default=0)
            calls = calls_for(timing, SLICE_SECONDS, per_call)
            seconds = SLICING_SECONDS_IF_MET if self._has_met_change() else SLICING_SECONDS
            if time.perf_counter() > started + seconds:
                break
        return per_call

    def _count(self, timing: Timing, per_call: float) -> None:
        if per_call * timing.cycle > LONG_CALL_SECONDS:
            return
        most = max(COUNTED_CALLS, timing.cycle)
        calls = min(calls_for(timing, COUNTING_SECONDS, per_call), most)
        sides = self._found.sides
        if self._functions:  # a first call is unlike the others
            for side, traced in self._turns.ask_at_once(Trace(calls)).items():
                sides[side].traced = traced
        if self._table.count and len(sides) > 1 and not self._turns.concurrent:
            for side, work in self._turns.ask_at_once(CountWork(calls)).items():
                sides[side].work = work

    def _may_newly_wait(self) -> bool:
        """Whether its work was counted, and head's calls execute a changed statement."""
        head = self._found.sides[-1]
        is_comparable = bool(head.work) and not (self._case.compiles or self._case.erratic)
        return is_comparable and probes.WHOLE in head.phases[Phase.CALLS].seconds

    def _has_met_change(self) -> bool:
        return any(counter.has_entered(self._table.changed) for counter in self._counters)

    @contextlib.contextmanager
    def _phase(self, phase: Phase) -> Iterator[None]:
        started = time.perf_counter()
        befores = [counter.read() for counter in self._counters]
        yield
        for side, counter, before in zip(self._found.sides, self._counters, befores, strict=True):
            side.phases[phase] = counter.since(before)
            side.phase_seconds[phase] = time.perf_counter() - started
