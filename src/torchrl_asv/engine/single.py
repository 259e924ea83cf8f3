"""One case on one Build, following asv's attributes, with calls timed in a loop."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from ..suite.cases import Case
from ..support.clock import clock
from .outcomes import NotMeasuredError
from .process import CaseProcess, Timing
from .server import Server

DEFAULT_WARM_UP_SECONDS = 0.1
# For one round: the fewest samples, the most, and the seconds after which the fewest will do.
DEFAULT_REPEAT = (3, 10, 3.0)
PROFILE_SECONDS = 2


@dataclass
class Samples:
    """Seconds per call; or for a case that is not timed, its one value."""

    values: list[float] = field(default_factory=list)
    calls_each: int = 0
    problem: NotMeasuredError | None = None
    output: str = ""


def measure(server: Server, case: Case, profile: Path | None = None) -> Samples:
    """Each of its rounds in a fresh process. The last one also writes the `profile`."""
    rounds = server.context.attributes.get("rounds") or case.benchmark.get("rounds", 1)
    samples, left = Samples(), rounds if case.timed else 1
    while left and not samples.problem:
        suspensions = clock.suspensions
        values: list[float] = []
        try:
            with server.case(case, server.setup_cache(case)) as process:
                if timing := process.setup():
                    values, samples.calls_each = _sample(process, timing, samples.calls_each)
                else:
                    values = [process.value()]
                if profile and left == 1:
                    until = clock.now() + (PROFILE_SECONDS if timing else 0)
                    process.ask("profile_calls", calls=1)
                    while clock.now() < until:
                        process.ask("profile_calls", calls=samples.calls_each)
                    process.ask("save_profile", path=str(profile))
                process.ask("teardown")
            samples.output = process.output
        except NotMeasuredError as problem:
            samples.problem = problem
            samples.output = problem.output
        if suspensions == clock.suspensions:
            samples.values = samples.values + values
            left = left - 1
    return samples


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


def _sample(process: CaseProcess, timing: Timing, calls: int) -> tuple[list[float], int]:
    """`calls` is an earlier round's number of calls in a sample, or 0."""
    calls = timing.number or calls
    if timing.warmup_time or not calls:
        seconds = DEFAULT_WARM_UP_SECONDS if timing.warmup_time < 0 else timing.warmup_time
        per_call = warm_up(process, timing, seconds)
        calls = calls or timing.calls_for(timing.sample_time, per_call)
    repeat = timing.repeat or DEFAULT_REPEAT
    fewest, most, patience = (repeat, repeat, 0) if isinstance(repeat, int) else repeat
    until = time.perf_counter() + patience
    samples = [process.time(calls)]
    while len(samples) < most and (len(samples) < fewest or time.perf_counter() < until):
        samples.append(process.time(calls))
    return samples, calls
