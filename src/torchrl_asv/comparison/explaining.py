"""Gives each changed case and each worse measure its "why"."""

import math
from collections.abc import Sequence

from ..bisection.evidence import sign
from ..builds.builder import Build
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import NotMeasuredError
from ..engine.paired import ServerPair
from ..engine.profiling import Question
from ..engine.sampler import Measurement
from ..report import profiles
from ..report.model import Why
from ..stats.measures import Source
from ..stats.rule import CHANGES, Verdict
from ..stats.samples import Pair
from ..support.clock import clock
from ..support.progress import Progress
from . import rows
from .evidence import Evidence

# Stack samples take some seconds a case. Each benchmark's largest change gets them, until
# explaining has taken this long.
SAMPLING_SECONDS = 6
# A profile of a longer call with workers takes about a minute, so it is left to `explain`.
LONGEST_CALL_WITH_WORKERS = 2
LISTED_FUNCTIONS = 3


def explain_all(
    executor: ProcessExecutor, builds: Sequence[Build], cases: Sequence[Evidence]
) -> None:
    changed = {
        found: each
        for each in cases
        for found in (each.own, *each.fresh.values())
        if found.judgement.verdict in CHANGES and found.task.profiled and not found.problems
    }
    for found in [found for found in changed if _takes_too_long(executor, found)]:
        changed.pop(found).why[found] = "no profile, since its calls are long; `explain` makes one"
    if not changed:
        return
    ordered = sorted(changed, key=lambda found: -abs(math.log(found.judgement.ratio or math.inf)))
    leads = {(found.case.family, found.task.measure): found for found in reversed(ordered)}.values()
    sampled = [found for found in ordered if found in leads]
    sampled += [found for found in ordered if executor.has_workers(found.task)]
    servers = executor.servers(builds, [found.task for found in ordered])
    until = clock.now() + SAMPLING_SECONDS
    with Progress() as line:
        for done, found in enumerate(ordered):
            line.show(f"Profiling changed case {done + 1} of {len(ordered)}")
            known = changed[found].why
            in_depth = found in sampled and clock.now() < until
            try:
                verdict, workers = found.judgement.verdict, executor.has_workers(found.task)
                known[found] = why(servers, builds, found, verdict, in_depth, has_workers=workers)
            except NotMeasuredError as problem:
                known[found] = f"no profile: {problem}"


def _takes_too_long(executor: ProcessExecutor, found: Measurement) -> bool:
    if not (found.case.timed and found.task.source == Source.LOOP):
        return False
    seconds = max(found.pairs[0].base, found.pairs[0].head)
    return executor.has_workers(found.task) and seconds > LONGEST_CALL_WITH_WORKERS


def why(
    servers: ServerPair,
    builds: Sequence[Build],
    measurement: Measurement,
    verdict: Verdict,
    sampled: bool = True,
    *,
    has_workers: bool = False,
) -> Why:
    """It also saves the flame graph. It raises if a side does not run."""
    task, row, times = measurement.task, rows.change(measurement), None
    is_its_time = task.case.is_a_time and (task.source == Source.LOOP or task.profiled == "setup")
    if row.base and row.head and is_its_time and row.unit == "seconds":
        times = Pair(row.base, row.head)
    found = servers.explain(task, Question(sign(verdict), times, sampled))
    page = ""
    if found.profiles:
        page = profiles.save_difference(task, [b.commit.label for b in builds], found).name
    return Why(
        found.python_calls,
        found.tensor_operations,
        found.suspects[:LISTED_FUNCTIONS],
        main_process_only=(has_workers or task.multiprocess) and not found.profiles,
        page=page,
        lack=found.lack,
    )
