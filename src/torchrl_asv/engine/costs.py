"""Reads a pair's other costs from its processes, and makes the calls that a measure needs."""

import statistics
import time
from collections.abc import Iterator, Sequence

from ..stats.measures import Measure, MeasureSpec
from ..stats.samples import Block
from ..worker.protocol import Costs, Look, Read
from .outcomes import BASE, HEAD
from .turns import Turns

# A look makes calls for this long, but no more than so many.
LOOK_SECONDS, MOST_CALLS_IN_LOOK = 0.01, 50
CALLS_FOR_P95 = 20


def use(turns: Turns, order: Sequence[int], measure: MeasureSpec | None) -> None:
    """Make the same number of calls on both sides."""
    for calls in batches(turns, measure) if measure else ():
        for side in order:
            turns.time(side, calls)


def batches(turns: Turns, measure: MeasureSpec) -> Iterator[int]:
    """The calls that come before the measure is read, until their number or their time is up."""
    most, seconds = measure.use
    until, done = time.perf_counter() + seconds, 0
    while turns.timing and done < most and time.perf_counter() < until:
        calls = turns.timing.number or min(most - done, done // 16 + 1)
        yield calls
        done += calls


def read(turns: Turns, opening: dict[int, float]) -> list[Costs]:
    """`opening` has the first calls that were suspended, which their processes cannot time."""
    found = [turns.ask(side, Read()) for side in (BASE, HEAD)]
    for side, costs in enumerate(found):
        if costs.first_call:
            costs.values[Measure.SETUP] += opening.get(side, costs.first_call)
    return found


def add_look(turns: Turns, costs: Sequence[Costs], seconds_per_call: float) -> None:
    for side, known in enumerate(costs):
        known.add(turns.ask(side, Look(_calls_in_look(turns, seconds_per_call))))


def _calls_in_look(turns: Turns, seconds_per_call: float) -> int:
    most = min(MOST_CALLS_IN_LOOK, (turns.timing and turns.timing.number) or MOST_CALLS_IN_LOOK)
    return max(1, min(most, int(LOOK_SECONDS / max(seconds_per_call, 1e-8))))


def add_p95(costs: Sequence[Costs], single_calls: Sequence[Block]) -> None:
    if 2 * len(single_calls) >= CALLS_FOR_P95:
        base = [seconds for block in single_calls for seconds in block.base]
        head = [seconds for block in single_calls for seconds in block.head]
        for known, times in zip(costs, (base, head), strict=True):
            known.values[Measure.P95] = statistics.quantiles(times, n=20, method="inclusive")[-1]
