"""The first pairs of a comparison, which also read what else each case costs."""

from collections.abc import Sequence
from functools import partial

from ..builds.builder import Build
from ..engine.executor import ProcessExecutor
from ..engine.policies import UntilCount
from ..engine.progress import measure
from ..engine.sampler import Measurement
from ..stats.rule import CHANGES, Verdict
from ..support.console import count, say

# Of more cases than this, only the changed ones are announced.
FEW_CASES = 12


def sample_with_costs(
    executor: ProcessExecutor,
    builds: Sequence[Build],
    measurements: Sequence[Measurement],
    policy: UntilCount,
) -> None:
    """The cases that are only traced need one look, whatever the policy."""
    executor.with_costs = True
    if own := [each for each in measurements if not each.case.measure]:
        measure(executor, builds, own, policy, partial(_verdict, all_of_them=len(own) <= FEW_CASES))
    if traced := [each for each in measurements if each.case.measure]:
        say(f"Checking {count(len(traced), 'compiled case')} for graph breaks and recompiles")
        for each in traced:
            each.next_round = max((other.next_round for other in own), default=0)
        measure(executor, builds, traced, UntilCount(policy.judge))


def _verdict(measurement: Measurement, all_of_them: bool) -> str:
    """The line that tells a verdict as soon as it is reached."""
    judgement, name = measurement.judgement, measurement.case.name
    if measurement.problems:
        return f"Does not run on head: {name}" if measurement.broken else ""
    if judgement.verdict in CHANGES or (all_of_them and judgement.verdict == Verdict.SAME):
        size = f" at {judgement.ratio:.3f}x" if judgement.ratio else ""
        return f"It is {judgement.verdict}{size}: {name}"
    return ""
