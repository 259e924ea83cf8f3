"""How many calls make a slice, the stretch for which one side is timed."""

import dataclasses
import math
import time

from ..worker.protocol import Timing
from .process import CaseProcess

SLICE_SECONDS = 0.003


def shared(one: Timing, other: Timing) -> Timing:
    """One that suits both sides, whose `setup` may have set different attributes."""
    return dataclasses.replace(
        one,
        number=min(filter(None, (one.number, other.number)), default=0),
        warmup_time=max(one.warmup_time, other.warmup_time),
        cycle=math.lcm(one.cycle, other.cycle),
        suspendable=one.suspendable and other.suspendable,
    )


def calls_for(timing: Timing | None, seconds: float, per_call: float) -> int:
    """How many calls make a slice of about that length."""
    if not timing:
        return 1
    if timing.number:
        return timing.number
    return max(1, math.ceil(seconds / max(per_call, 1e-8) / timing.cycle)) * timing.cycle


def warm_up(process: CaseProcess, timing: Timing, seconds: float) -> float:
    """Run the case for about that long, and at least once. Returns its seconds per call."""
    until = time.perf_counter() + seconds
    calls = timing.number or 1
    while True:
        per_call = process.time(calls)
        left = until - time.perf_counter()
        if left <= 0:
            return per_call
        if not timing.number:
            calls = max(1, min(10 * calls, int(left / max(per_call, 1e-8))))
