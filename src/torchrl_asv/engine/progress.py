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
    left = list(measurements)
    cases = count(len(measurements), "case")
    with Progress() as progress:
        progress.show(f"0 of {cases} done")
        for pairs, _ in enumerate(sample(executor, builds, measurements, policy), 1):
            for finished in [each for each in left if each.finished]:
                left.remove(finished)
                if line := announce(finished):
                    progress.say(line)
            done = len(measurements) - len(left)
            progress.show(f"{done} of {cases} done, after {count(pairs, 'pair')}")
