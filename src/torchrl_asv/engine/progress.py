"""Runs the sampler to its end, and shows how far it is.

It gives no estimate of the time left, since one close call can take as long as all other cases.
"""

from collections.abc import Callable, Sequence

from ..builds.builder import Build
from ..support.console import count
from ..support.progress import Progress
from .sampler import Executor, Measurement, Policy, sample


def measure(
    executor: Executor,
    builds: Sequence[Build],
    measurements: Sequence[Measurement],
    policy: Policy,
    announce: Callable[[Measurement], str] = lambda _: "",
) -> None:
    """`announce` gives the line to print, if any, when a case has had its last pair."""
    by_case = {measurement.case: measurement for measurement in measurements}
    done: set[Measurement] = set()
    cases = count(len(measurements), "case")
    with Progress() as progress:
        progress.show(f"0 of {cases} done")
        for pairs, outcome in enumerate(sample(executor, builds, measurements, policy), 1):
            measurement = by_case[outcome.case]
            finished = measurement.problems or not policy.pairs_wanted(measurement)
            if finished and measurement not in done:
                done.add(measurement)
                if line := announce(measurement):
                    progress.say(line)
            progress.show(f"{len(done)} of {cases} done, after {count(pairs, 'pair')}")
