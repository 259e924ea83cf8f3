"""The first pairs of a comparison, which also read what else each case costs."""

from collections.abc import Sequence

from ..builds.builder import Build
from ..engine.executor import ProcessExecutor
from ..engine.policies import UntilCount
from ..engine.progress import measure
from ..engine.sampler import Measurement
from ..support.console import count, say


def sample_with_costs(
    executor: ProcessExecutor,
    builds: Sequence[Build],
    measurements: Sequence[Measurement],
    policy: UntilCount,
) -> None:
    """The cases that are only traced need one look, whatever the policy."""
    executor.with_costs = True
    if own := [each for each in measurements if not each.case.measure]:
        measure(executor, builds, own, policy)
    if traced := [each for each in measurements if each.case.measure]:
        say(f"Checking {count(len(traced), 'compiled case')} for graph breaks and recompiles")
        for each in traced:
            each.next_round = max((other.next_round for other in own), default=0)
        measure(executor, builds, traced, UntilCount(policy.judge))
