"""Samples from one process, following asv's attributes, with calls timed in a loop."""

import time
from dataclasses import dataclass

from .process import CaseProcess, Timing

DEFAULT_WARM_UP_SECONDS = 0.1
# For one round: the fewest samples, the most, and the seconds after which the fewest will do.
DEFAULT_REPEAT = (3, 10, 3.0)


@dataclass(frozen=True)
class Samples:
    seconds_per_call: list[float]
    calls_each: int


def warm_up(process: CaseProcess, timing: Timing, seconds: float) -> float:
    """Run the case for about that long, and at least once. Returns its seconds per call."""
    until = time.perf_counter() + seconds
    calls = 1
    while True:
        per_call = process.time(calls)
        left = until - time.perf_counter()
        if left <= 0:
            return per_call
        if timing.number != 1:
            calls = max(1, min(10 * calls, int(left / max(per_call, 1e-8))))


def sample(process: CaseProcess, timing: Timing) -> Samples:
    calls = timing.number
    if timing.warmup_time or not calls:
        seconds = DEFAULT_WARM_UP_SECONDS if timing.warmup_time < 0 else timing.warmup_time
        calls = timing.calls_for(timing.sample_time, warm_up(process, timing, seconds))
    if isinstance(timing.repeat, int):
        fewest, most, patience = (
            (timing.repeat, timing.repeat, 0) if timing.repeat else DEFAULT_REPEAT
        )
    else:
        fewest, most, patience = timing.repeat  # type: ignore[assignment]
    until = time.perf_counter() + patience
    samples = [process.time(calls)]
    while len(samples) < most and (len(samples) < fewest or time.perf_counter() < until):
        samples.append(process.time(calls))
    return Samples(samples, calls)
