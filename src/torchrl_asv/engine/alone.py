"""One case on one Build, following asv's attributes, with calls timed in a loop."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..builds.builder import Build
from ..stats.samples import Pair
from ..suite.cases import Case
from ..suite.tasks import Task
from ..support.clock import undisturbed
from ..worker.protocol import CheckRepeatable, Close, Count, Summarize, Timing
from .outcomes import NotMeasuredError, Outcome
from .process import CaseProcess
from .profiling import counted_slices
from .sampler import Measurement, Plan, sample
from .server import Server
from .slices import calls_for, warm_up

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
    executor = _Alone(server, rounds if case.timed else 1, profile)
    for _ in sample(executor, [server.build], [Measurement(Task(case))], executor):
        pass
    return executor.samples


@dataclass
class _Alone:
    """The sampler's executor and policy for one Build. It keeps every sample of every round."""

    server: Server
    rounds_left: int
    profile: Path | None
    samples: Samples = field(default_factory=Samples)
    jobs: int = 1

    def pairs(
        self, builds: Sequence[Build], plan: Plan, wanted: Callable[[Task], bool]
    ) -> Generator[Outcome, None, None]:
        for round_number, (task,) in plan.items():
            outcome = Outcome(task, round_number=round_number)
            try:
                values = undisturbed(partial(self._round, task.case))
                self.samples.values += values
                outcome.pair = Pair(values[0], values[0])
            except NotMeasuredError as problem:
                self.samples.problem, self.samples.output = problem, problem.output
                outcome.problems = [problem, problem]
            yield outcome

    def update(self, measurement: Measurement) -> None:
        self.rounds_left -= 1

    def pairs_wanted(self, measurement: Measurement) -> int:
        return 0 if measurement.failures else self.rounds_left

    def _round(self, case: Case) -> list[float]:
        with self.server.case(case) as process:
            if timing := process.setup():
                values, self.samples.calls_each = _sample(process, timing, self.samples.calls_each)
            else:
                values = [process.value()]
            if self.profile and self.rounds_left == 1:
                for calls in counted_slices(timing, values[0], PROFILE_SECONDS):
                    process.ask(Count(calls))
                process.ask(Summarize(str(self.profile)))
            if timing:
                process.ask(CheckRepeatable())
            process.ask(Close())
        self.samples.output = process.output
        return values


def _sample(process: CaseProcess, timing: Timing, calls: int) -> tuple[list[float], int]:
    """`calls` is an earlier round's number of calls in a sample, or 0."""
    calls = timing.number or calls
    if timing.warmup_time or not calls:
        seconds = DEFAULT_WARM_UP_SECONDS if timing.warmup_time < 0 else timing.warmup_time
        per_call = warm_up(process, timing, seconds)
        calls = calls or calls_for(timing, timing.sample_time, per_call)
    repeat = timing.repeat or DEFAULT_REPEAT
    fewest, most, patience = (repeat, repeat, 0) if isinstance(repeat, int) else repeat
    until = time.perf_counter() + patience
    samples = [process.time(calls)]
    while len(samples) < most and (len(samples) < fewest or time.perf_counter() < until):
        samples.append(process.time(calls))
    return samples, calls
