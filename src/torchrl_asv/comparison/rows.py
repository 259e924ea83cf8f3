"""From what was built and measured to the parts of a report."""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from ..builds.builder import Build
from ..engine import policies
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import FailedError, KilledError, MachineFaultError, PerCall, describe
from ..engine.sampler import Measurement
from ..git.repository import Commit
from ..project import machine
from ..report.model import CaseResult, Rate, Side, replace
from ..stats.measures import plain_ratio
from ..stats.rule import PAIRS_FOR_CHANGE, Judgement, Verdict
from ..stats.samples import Pair
from ..suite.cases import Case
from ..support.console import count
from .request import Request


def side(commit: Commit, build: Build | None = None) -> Side:
    tensordict = str(build.tensordict) if build else None
    borrows = bool(build and build.reason.borrowed)
    return Side(commit.hash, commit.label, commit.revision, tensordict, borrows)


def circumstances(executor: ProcessExecutor, machine_name: str | None) -> dict[str, Any]:
    project = executor.context.project
    return {
        "machine": machine.describe(machine_name)["machine"],
        "repository": project.repository.location,
        "torch": executor.context.environment.runtime.version("torch"),
        "device": project.settings.device,
        "variables": project.variables,
        "config": project.config_file,
        "hash_seeds": executor.hash_seeds,
    }


def values(measurement: Measurement) -> dict[str, Any]:
    """The fields of a report's row."""
    case, judgement = measurement.case, measurement.judgement
    if case.measure:
        judgement = plain_ratio(judgement.verdict, case.measure, measurement.pairs)
    return sized(judgement, measurement.pairs, case.benchmark["unit"])


def sized(judgement: Judgement, pairs: Sequence[Pair], unit: str) -> dict[str, Any]:
    """The judgement's fields, with two values that agree with its ratio."""
    base = head = None
    if pairs:
        base = statistics.median(pair.base for pair in pairs)
        head = statistics.median(pair.head for pair in pairs)
        # Two medians need not be of one pair.
        if judgement.ratio and not math.isclose(head, base * judgement.ratio):
            head = base * judgement.ratio
    facts = {"unit": unit, "base": base, "head": head, "pairs": len(pairs)}
    return dataclasses.asdict(judgement) | facts


def rate(row: CaseResult, per_call: Sequence[PerCall | None]) -> Rate | None:
    old, new = per_call
    if not (new and row.head and row.unit == "seconds"):
        return None
    base = old[0] / row.base if old and row.base and old[1] == new[1] else None
    return Rate(f"{new[1]}/s", base, new[0] / row.head)


def add_head(row: CaseResult, alone: Measurement) -> None:
    """To a `new` case's row, the value that head gives on both sides of a pair."""
    row.parameters = alone.case.parameters
    if alone.pairs:
        row.head = statistics.median(v for pair in alone.pairs for v in (pair.base, pair.head))
        row.rate = rate(row, alone.per_call)


def stood_for(case: Case, stand_ins: Sequence[Measurement]) -> CaseResult:
    return CaseResult(
        name=case.name,
        upstream_ids=list(case.upstream_ids),
        verdict=Verdict.SKIPPED,
        reason="unchanged cases take the same path through the change",
        stood_for_by=[each.case.name for each in stand_ins],
    )


def case_result(
    measurement: Measurement, policy: policies.UntilCount, request: Request
) -> CaseResult:
    """The report's row for one case."""
    case = measurement.case
    pairs = measurement.pairs
    problems = measurement.problems
    shown = Measurement(case) if request.quick or case.measure else measurement
    row = CaseResult(
        name=case.name,
        upstream_ids=list(case.upstream_ids),
        seconds=round(measurement.seconds, 2),
        samples=shown.pairs if request.samples else UNSET,
        **values(shown),
    )
    row.rate = rate(row, measurement.per_call)
    if problems:
        return _without_value(measurement, row)
    if case.measure and pairs:
        row.verdict = Verdict.SKIPPED
        row.reason = "it compiles, so it was traced for graph breaks and recompiles, and not timed"
        row.unit = ""
    elif policy.pairs_wanted(measurement):
        row.verdict = Verdict.UNDECIDED
        row.not_slower = row.not_slower and len(pairs) >= PAIRS_FOR_CHANGE
        row.reason = "not finished" if pairs else "not run"
    elif request.quick:
        row.reason = "it runs; --quick measures nothing"
    elif row.verdict == Verdict.UNDECIDED:
        row.reason = _why_undecided(measurement, policy)
    if pairs and (failures := measurement.failures):
        tries = f"in {len(failures)} of {measurement.tries} tries {describe(failures[0].problems)}"
        row.flaky = True
        row.reason = "; ".join(filter(None, [row.reason, f"flaky: {tries}"]))
    return row


def _why_undecided(measurement: Measurement, policy: policies.UntilCount) -> str:
    judgement, pairs = measurement.judgement, len(measurement.pairs)
    if judgement.suspicious:
        likely = Verdict.SLOWER if (judgement.as_cost().ratio or 1) > 1 else Verdict.FASTER
        return f"probably {likely}; needs more pairs than {pairs}"
    if judgement.not_slower:
        return ""
    reason = f"too close to call after {pairs} pairs"
    if pairs >= policy.most_pairs(measurement):
        return reason
    if policy.hopeless(measurement):
        return f"{reason}, which scatter too much for more to help"
    return f"{reason}, which used up its time"


def _without_value(measurement: Measurement, row: CaseResult) -> CaseResult:
    problems = measurement.problems or ()
    row.not_slower = False
    row.reason = describe(problems)
    if row.pairs:
        row.reason += f" (after {count(row.pairs, 'pair')})"
    row.machine_fault = any(isinstance(problem, MachineFaultError) for problem in problems)
    # When head alone is killed, each time beside a base that runs, head is the cause.
    if measurement.broken and (isinstance(problems[1], KilledError) or not row.machine_fault):
        verdict = Verdict.BROKEN
        row.machine_fault = False
    elif row.pairs:
        return replace(row, verdict=Verdict.UNDECIDED, flaky=True)
    elif any(isinstance(p, FailedError) for f in measurement.failures for p in f.problems):
        verdict = Verdict.FAILED
    else:
        verdict = Verdict.SKIPPED if problems[1] else Verdict.NEW
    return replace(row, verdict=verdict, ratio=None, low=None, high=None)
