"""One case on two Builds at once: both processes stay alive and take turns."""

import contextlib
import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ..stats.causes import Explanation
from ..stats.measures import Measure, Source
from ..stats.samples import Block, Pair, summarize
from ..suite.tasks import Reading, Task
from ..worker.protocol import CheckRepeatable, Close, Condition, Profiled, Results, Timing
from . import costs, profiling
from .cores import Cpus
from .outcomes import BASE, HEAD, NotMeasuredError, Outcome, SkippedError, describe
from .process import CaseProcess
from .profiling import Question
from .server import Server
from .slices import SLICE_SECONDS, calls_for
from .turns import Turns

T = TypeVar("T")

WARM_UP_SECONDS = 0.015
# The machine drifts within a slice this long, so the sides alternate within it.
LONG_SLICE_SECONDS = 0.04
# A call this long also needs no warm-up.
LONG_CALL_SECONDS = 0.25
# A first call that takes this many times the second has done work that no later one does.
COLD_FACTOR = 1.25
# A pair is sampled until its ratio is this precise, or as this share of a large change, within
# these bounds.
PRECISION, SHARE_OF_CHANGE = 0.01, 0.04
FEWEST_BLOCKS = 5
LEAST_SECONDS = 0.12
MOST_SECONDS, MOST_SECONDS_OF_TEST = 1.0, 0.5
# A pair that was slow to set up is sampled for as long as that took, up to this.
MOST_SECONDS_AFTER_LONG_SETUP = 3.0
# About what starting the servers takes. Each case's share counts toward its setup.
IMPORT_SECONDS = 3
# When one variant takes this many times the other's time, each gets its own number of calls. The
# quick one would otherwise make so few that all of them find cold caches.
UNLIKE_VARIANTS = 3
# What base and head may take for a glance. Only a large slowdown stops head alone.
GLANCE_SECONDS = (12, 24)
ONE_EACH = (1, 1)


@dataclass(frozen=True)
class Loop:
    pair: Pair
    # Each side's first call, if that was timed in turns.
    opening: dict[int, float] = field(default_factory=dict)
    # Its blocks, if each slice was one call.
    single_calls: Sequence[Block] = ()


class ServerPair:
    """The servers of base and head. Which goes first follows from the round, so it varies."""

    def __init__(
        self,
        servers: Sequence[Server],
        round_number: int,
        cases: int,
        core: Cpus,
        alone: bool = True,
    ) -> None:
        """Both sides run on the physical `core`. `alone` says that no other pair is running."""
        self._servers = servers
        self._round = round_number
        self._alone = alone
        self._order = (BASE, HEAD) if round_number % 2 == 0 else (HEAD, BASE)
        self._import_share = IMPORT_SECONDS / cases
        self._attributes = servers[0].context.attributes
        self._cpu = frozenset(sorted(core)[-1:])

    def measure(self, task: Task, first: bool) -> Outcome:
        """A task's `first` pair also makes a few further calls, for what is only counted."""
        outcome = Outcome(task, round_number=self._round)

        def work(turns: Turns) -> Pair:
            if task.reading == Reading.ONE_CALL:
                return self._once(turns)
            if task.reading == Reading.RESULTS:
                outcome.digests = [turns.ask(side, Results()) for side in (BASE, HEAD)]
                return Pair(*map(len, outcome.digests))
            costs.use(turns, self._order, task.row)
            if task.source in (Source.AFTER_CALL, Source.LOOK):
                loop = Loop(self._once(turns))
            else:
                loop = self._sample(turns, task, brief=task.reading == Reading.GLANCE)
            if task.measure or task.reading == Reading.COSTS:
                outcome.costs = costs.read(turns, loop.opening)
                costs.add_p95(outcome.costs, loop.single_calls)
            seconds = max(loop.pair.base, loop.pair.head)
            own = turns.timing and first and not task.measure
            if (own and seconds < LONG_CALL_SECONDS) or (
                turns.timing and task.source == Source.LOOK
            ):
                costs.add_look(turns, outcome.costs, seconds)
            for side in self._order if own else ():
                turns.ask(side, CheckRepeatable())
            return loop.pair

        # A compiler has workers and caches of its own, which only the first side would start.
        is_plain = not (task.measure or task.case.compiles)
        is_counted = first and task.reading == Reading.COSTS and is_plain
        outcome.pair = self._run(outcome, work, more=["leftovers counted"] if is_counted else [])
        if outcome.pair and task.measure and task.source != Source.LOOP:
            _take_measure(outcome, task.measure)
        return outcome

    def explain(self, task: Task, question: Question) -> Explanation:
        """From both sides' profiles. It raises if a side does not run."""
        outcome, profiled = Outcome(task), task.profiled or "calls"
        if task.case.floor:  # nearly all samples would be of the test around the function
            question = dataclasses.replace(question, sampled=False)

        def work(turns: Turns) -> Explanation:
            times = question.times
            if turns.timing and profiled == "calls":  # others are profiled from the first call on
                costs.use(turns, self._order, task.row)
                if times:
                    self._warm_up(turns, turns.timing, task)
                else:
                    times = self._sample(turns, task, brief=not question.sampled).pair
            builds = [server.build for server in self._servers]
            return profiling.of_pair(turns, builds, task, question, times)

        if not (found := self._run(outcome, work, profiled)):
            raise NotMeasuredError(describe(outcome.problems))
        return found

    def _run(
        self,
        outcome: Outcome,
        work: Callable[[Turns], T],
        profiled: Profiled | None = None,
        more: Sequence[Condition] = (),
    ) -> T | None:
        """Do `work` with both sides set up. If one drops out, still try the other."""
        with contextlib.ExitStack() as stack:
            turns = Turns(outcome.problems)
            for side in self._order:
                with turns.noting(side):
                    process = self._process(side, outcome, profiled, more)
                    turns.processes[side] = stack.enter_context(process)
            turns.set_up(self._alone)
            outcome.concurrent = turns.concurrent
            if not any(outcome.problems):
                outcome.per_call = [turns.processes[side].per_call for side in (BASE, HEAD)]
            if not outcome.task.multiprocess and "cpu_affinity" not in self._attributes:
                stack.enter_context(turns.pinned(self._cpu))
            result = None
            if not any(outcome.problems):
                with contextlib.suppress(NotMeasuredError):
                    result = work(turns)
            for side in turns.healthy():
                with contextlib.suppress(NotMeasuredError):
                    if result is None:
                        turns.catch_up(side)
                    at_end = turns.ask(side, Close())
                    if outcome.costs:
                        outcome.costs[side].add(at_end)
        for side, problem in enumerate(outcome.problems):
            outcome.outputs[side] = problem.output if problem else outcome.outputs[side]
        return None if any(outcome.problems) else result

    @contextlib.contextmanager
    def _process(
        self, side: int, outcome: Outcome, profiled: Profiled | None, more: Sequence[Condition]
    ) -> Iterator[CaseProcess]:
        server, task = self._servers[side], outcome.task
        with server.case(
            task.sides[side],
            conditions=[*task.conditions, *more],
            profiled=profiled,
            timeout=GLANCE_SECONDS[side] if task.reading == Reading.GLANCE else math.inf,
            scale=task.scale if task.measure == Measure.LARGE else 1,
        ) as process:
            yield process
        outcome.outputs[side] = process.output

    def _once(self, turns: Turns) -> Pair:
        values = {side: turns.once(side) for side in self._order}
        return Pair(values[BASE], values[HEAD])

    def _sample(self, turns: Turns, task: Task, brief: bool = False) -> Loop:
        if turns.timing is None:
            return Loop(self._once(turns))
        first, second = self._order
        overhead = turns.setup_seconds + self._import_share
        most = min(max(MOST_SECONDS, overhead), MOST_SECONDS_AFTER_LONG_SETUP)
        if brief:
            most = LEAST_SECONDS
        elif task.case.floor:
            most = MOST_SECONDS_OF_TEST
        timing, opening, long_calls = turns.timing, [], []
        single_calls = calls_for(timing, 0, 1) == 1 and timing.warmup_time <= 0
        if single_calls and task.multiprocess and not timing.suspendable:
            if block := self._long_block(turns, most):
                return Loop(summarize([block]))
        elif single_calls and timing.suspendable:
            opening = turns.time_together(self._order)
            # Its hundreds of turns do what a block is for. Workers' first call is often cold.
            if min(opening) >= most and not turns.concurrent:
                by_side = dict(zip(self._order, opening, strict=True))
                return Loop(Pair(by_side[BASE], by_side[HEAD]), by_side)
            long_calls = self._long_calls(turns, opening)
        first_calls = dict(zip(self._order, opening, strict=False))
        calls = ONE_EACH if long_calls else self._warm_up(turns, timing, task)
        if task.source == Source.SINGLE_CALLS:
            calls = ONE_EACH
        slices = (
            self._long_slices(turns, long_calls)
            if long_calls
            else self._slices(turns, timing, calls)
        )
        least = most if task.row and task.row.long_loop else LEAST_SECONDS
        blocks: list[Block] = []
        spent = sum(long_calls)
        while True:
            started = time.perf_counter()
            a, b, b_again, a_again = (next(slices) for _ in range(4))
            slices_of = {first: (a, a_again), second: (b, b_again)}
            blocks.append(Block(slices_of[BASE], slices_of[HEAD]))
            spent += time.perf_counter() - started
            if spent >= most or (spent >= least and len(blocks) >= FEWEST_BLOCKS):
                pair = summarize(blocks)
                if spent >= most or pair.variance <= _enough(pair) ** 2:
                    return Loop(pair, first_calls, blocks if calls == ONE_EACH else [])

    def _long_block(self, turns: Turns, seconds: float) -> Block | None:
        """The first calls as a block, if that takes so long. Otherwise they were a warm-up."""
        first = {side: turns.time(side, 1) for side in self._order}
        if 4 * min(first.values()) < seconds:
            return None
        second = {side: turns.time(side, 1) for side in self._order[::-1]}
        if any(first[side] > COLD_FACTOR * second[side] for side in self._order):
            return None
        return Block((first[BASE], second[BASE]), (first[HEAD], second[HEAD]))

    def _long_calls(self, turns: Turns, opening: Sequence[float]) -> list[float]:
        """A block from the first calls on, if those are long and were not cold."""
        if min(opening) <= LONG_CALL_SECONDS:
            return []
        back = turns.time_together(self._order[::-1])
        pairs = zip(opening, reversed(back), strict=True)
        cold = any(first > COLD_FACTOR * second for first, second in pairs)
        return [] if cold else [*opening, *back]

    def _long_slices(self, turns: Turns, first_block: Sequence[float]) -> Iterator[float]:
        """Like `_slices`, for calls that are so long that the first ones count too."""
        yield from first_block
        for order in itertools.cycle((self._order, self._order[::-1])):
            yield from turns.time_together(order)

    def _slices(self, turns: Turns, timing: Timing, calls: Sequence[int]) -> Iterator[float]:
        """Seconds per call, for the sides in the order A B B A, without end."""
        forth, back = self._order, self._order[::-1]
        whole = (turns.time(side, calls[side]) for side in itertools.cycle((*forth, *back)))
        first = [next(whole), next(whole)]
        shortest = min(calls[side] * seconds for side, seconds in zip(forth, first, strict=True))
        if not timing.suspendable or shortest < LONG_SLICE_SECONDS:
            yield from itertools.chain(first, whole)
        for order in itertools.cycle((forth, back)):
            yield from turns.time_together(order, calls)

    def _warm_up(self, turns: Turns, timing: Timing, task: Task) -> tuple[int, ...]:
        """Returns each side's number of calls in a slice."""
        seconds = WARM_UP_SECONDS if timing.warmup_time < 0 else timing.warmup_time
        # The first side goes last, so each side of the first block has a warm and a cold slice.
        per_call = {side: turns.warm_up(side, seconds) for side in self._order[::-1]}
        length = self._attributes.get("sample_time", SLICE_SECONDS)
        slowest = max(per_call.values())
        if task.baseline and slowest > UNLIKE_VARIANTS * min(per_call.values()):
            return tuple(calls_for(timing, length, per_call[side]) for side in (BASE, HEAD))
        return (calls_for(timing, length, slowest),) * 2


def _take_measure(outcome: Outcome, measure: Measure) -> None:
    """Give it the pair of that measure."""
    base, head = (side.values.get(measure) for side in outcome.costs)
    if base is None or head is None:
        outcome.pair = None
        absent = SkippedError(f"it has no measure `{measure}` here")
        outcome.problems = [absent, absent]
    else:
        outcome.pair = Pair(base, head)


def _enough(pair: Pair) -> float:
    change = abs(math.log(pair.head / pair.base)) if min(pair.base, pair.head) > 0 else 0
    return max(PRECISION, SHARE_OF_CHANGE * change)
