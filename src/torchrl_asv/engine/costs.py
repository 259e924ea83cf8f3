"""Reads a pair's other costs from its processes, and makes the calls that a measure needs."""

import statistics
import time
from collections.abc import Collection, Iterator, Sequence

from ..stats.measures import Costs, Measure
from ..stats.samples import Block
from .outcomes import BASE, HEAD
from .turns import Turns

# The most calls, and the most seconds for both sides together, that come before a measure is read.
USE = {
    Measure.AGED: (60_000, 8.0),
    Measure.MEMORY: (2_000, 1.0),
    Measure.PAGE_FAULTS: (8, 0.2),
    Measure.GARBAGE: (8, 0.2),
    Measure.GRAPH_BREAKS: (3, 60.0),
    Measure.RECOMPILES: (3, 60.0),
}
# A look makes calls for this long, but no more than so many.
LOOK_SECONDS, MOST_CALLS_IN_LOOK = 0.01, 50
CALLS_FOR_P95 = 20


def use(turns: Turns, order: Sequence[int], measure: Measure | None) -> None:
    """Make the same number of calls on both sides."""
    for calls in batches(turns, measure):
        for side in order:
            turns.time(side, calls)


def batches(turns: Turns, measure: Measure | None) -> Iterator[int]:
    """The calls that come before the measure is read, until their number or their time is up."""
    if not (turns.timing and measure and measure in USE):
        return
    most, seconds = USE[measure]
    until, done = time.perf_counter() + seconds, 0
    while done < most and time.perf_counter() < until:
        calls = 1 if turns.timing.number == 1 else min(most - done, done // 16 + 1)
        yield calls
        done += calls


def read(turns: Turns, opening: dict[int, float]) -> list[Costs]:
    """`opening` has the first calls that were suspended, which their processes cannot time."""
    found = []
    for side in (BASE, HEAD):
        reply = turns.ask(side, "costs")
        if "first_call" in reply:
            reply["values"][Measure.SETUP] += opening.get(side, reply["first_call"])
        found.append(Costs(reply["values"], reply["witnesses"]))
    return found


def add_look(turns: Turns, costs: Sequence[Costs], seconds_per_call: float) -> None:
    for side, known in enumerate(costs):
        reply = turns.ask(side, "look", calls=_calls_in_look(turns, seconds_per_call))
        known.values |= reply["values"]
        known.witnesses |= reply["witnesses"]


def add_path(
    turns: Turns, costs: Sequence[Costs], seconds_per_call: float, functions: Collection[str]
) -> None:
    """Each side's path through the functions. That of threads and workers is not followed."""
    if not turns.timing or turns.concurrent:
        return
    calls = max(turns.timing.cycle, _calls_in_look(turns, seconds_per_call))
    for side, known in enumerate(costs):
        reply = turns.ask(side, "path", calls=calls, functions=sorted(functions))
        known.witnesses |= reply


def _calls_in_look(turns: Turns, seconds_per_call: float) -> int:
    if turns.timing and turns.timing.number == 1:
        return 1
    return max(1, min(MOST_CALLS_IN_LOOK, int(LOOK_SECONDS / max(seconds_per_call, 1e-8))))


def add_p95(costs: Sequence[Costs], single_calls: Sequence[Block]) -> None:
    if 2 * len(single_calls) >= CALLS_FOR_P95:
        base = [seconds for block in single_calls for seconds in block.base]
        head = [seconds for block in single_calls for seconds in block.head]
        for known, times in zip(costs, (base, head), strict=True):
            known.values[Measure.P95] = statistics.quantiles(times, n=20, method="inclusive")[-1]
