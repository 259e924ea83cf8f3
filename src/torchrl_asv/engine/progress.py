"""Runs the sampler to its end, and shows how far it is."""

import statistics
from collections.abc import Mapping, Sequence

from ..builds.builder import Build
from ..support.progress import Progress
from .paired import IMPORT_SECONDS
from .sampler import Executor, Measurement, Policy, sample

CASES_FOR_ESTIMATE = 12


def seconds_left(
    needs: Mapping[Measurement, int], costs: Mapping[Measurement, float], jobs: int
) -> float:
    """From the pairs that each case needs, and what a pair has cost those that have had one."""
    usual = statistics.median(costs.values())
    return IMPORT_SECONDS * max(needs.values()) / jobs + sum(
        costs.get(m, usual) * pairs / (1 if m.case.needs_machine else jobs)
        for m, pairs in needs.items()
    )


def measure(
    executor: Executor, builds: Sequence[Build], measurements: Sequence[Measurement], policy: Policy
) -> None:
    jobs = executor.jobs
    with Progress() as progress:
        progress.show(f"Pair 1, case 1 of {len(measurements)}")
        for _ in sample(executor, builds, measurements, policy):
            needs = {m: n for m in measurements if not m.problems and (n := policy.pairs_wanted(m))}
            if not needs:
                continue
            round_number = min(measurement.tries for measurement in needs)
            costs = {m: m.seconds / m.tries for m in measurements if m.seconds}
            known = len(costs) >= CASES_FOR_ESTIMATE or (costs and round_number)
            estimate = seconds_left(needs, costs, jobs) if known else None
            left = sum(measurement.tries == round_number for measurement in needs)
            progress.show(
                f"Pair {round_number + 1}: {left} to go; {len(needs)} to decide", estimate
            )
