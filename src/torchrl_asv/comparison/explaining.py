"""Gives each changed case and each worse measure its "why"."""

import math
from collections.abc import Mapping, Sequence

from ..builds.builder import Build
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import NotMeasuredError
from ..engine.paired import LOOP_TIMES, ServerPair
from ..engine.profiling import Question
from ..report import profiles
from ..report.model import Change, Why
from ..search.evidence import sign
from ..stats.measures import TRACED, Measure
from ..stats.rule import CHANGES
from ..stats.samples import Pair
from ..suite.cases import Case
from ..support.progress import Progress

# A profile of the calls says nothing of these. Their witnesses name the cause.
UNPROFILED = (Measure.IMPORT, Measure.THREADS, *TRACED)
# Stack samples take some seconds a case. So many benchmarks get them for their largest change.
SAMPLED_BENCHMARKS = 6
LISTED_FUNCTIONS = 3


def explain_all(
    executor: ProcessExecutor, builds: Sequence[Build], rows: Mapping[Case, Change]
) -> None:
    changed = [
        c for c, row in rows.items() if row.verdict in CHANGES and c.measure not in UNPROFILED
    ]
    if not changed:
        return
    changed.sort(key=lambda case: -abs(math.log(rows[case].ratio or math.inf)))
    leads = {(case.family, case.measure): case for case in reversed(changed)}.values()
    sampled = [case for case in changed if case in leads][:SAMPLED_BENCHMARKS]
    sampled += [case for case in changed if executor.has_workers(case)]
    servers = executor.servers(builds, changed)
    with Progress() as line:
        for done, case in enumerate(changed):
            line.show(f"Profiling changed case {done + 1} of {len(changed)}")
            row = rows[case]
            try:
                row.why = why(servers, builds, case, row, case in sampled)
            except NotMeasuredError as problem:
                row.reason = row.reason or f"no profile: {problem}"


def why(
    servers: ServerPair, builds: Sequence[Build], case: Case, row: Change, sampled: bool = True
) -> Why:
    """It also saves the flame graph. It raises if a side does not run."""
    times = None
    if row.base and row.head and case.is_a_time and case.measure in (*LOOP_TIMES, Measure.SETUP):
        times = Pair(row.base, row.head) if row.unit == "seconds" else None
    found = servers.explain(case, Question(sign(row.verdict), times, sampled))
    page = ""
    if found.profiles:
        page = profiles.save_difference(case, [b.commit.label for b in builds], found).name
    return Why(
        found.python_calls,
        found.tensor_operations,
        found.suspects[:LISTED_FUNCTIONS],
        main_process_only=case.multiprocess and not found.profiles,
        page=page,
        lack=found.lack,
    )
