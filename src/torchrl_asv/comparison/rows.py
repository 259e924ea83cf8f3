"""The parts of a report. Each row is made once, from its finding and the evidence for that."""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from ..builds.builder import Build
from ..engine import policies
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import BASE, describe
from ..engine.sampler import Measurement
from ..git.repository import Commit
from ..project import machine
from ..report.model import CaseResult, Change, InFunction, MeasureResult, Rate, Side, Sizes, Why
from ..stats.findings import Finding, State
from ..stats.measures import Measure
from ..stats.rule import Judgement, Verdict
from ..stats.samples import Pair
from ..suite import acceptance
from ..suite.cases import Case
from ..suite.tasks import Reading, Task
from ..support.console import count
from ..worker.protocol import WORK, InFunctionSpec, PerCall, ScriptSpec, Work
from . import judging, results, suspicions
from .evidence import Evidence
from .judging import Terms

COMMITS, VARIANTS = ("base", "head"), ("the baseline", "the variant")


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


def change(measurement: Measurement) -> Change:
    """With the ratio of the values as they were measured."""
    judgement = measurement.judgement
    if row := measurement.task.row:
        judgement = row.plain(judgement.verdict, measurement.pairs)
    return _sized(judgement, measurement.pairs, measurement.task.unit)


def _sized(judgement: Judgement, pairs: Sequence[Pair], unit: str) -> Change:
    """With two values that agree with the ratio."""
    found = Change(**dataclasses.asdict(judgement), unit=unit, pairs=len(pairs))
    if pairs:
        found.base = statistics.median(pair.base for pair in pairs)
        found.head = statistics.median(pair.head for pair in pairs)
        # Two medians need not be of one pair.
        if judgement.ratio and not math.isclose(found.head, found.base * judgement.ratio):
            found.head = found.base * judgement.ratio
    return found


def of_cases(
    cases: Sequence[Evidence], terms: Terms, policy: policies.UntilCount
) -> list[CaseResult]:
    findings = {each: judging.of_measures(each, terms) for each in cases}
    worse = {f.measure for found in findings.values() for f in found if f.state == State.WORSE}
    rows = [_of_case(each, judging.of_case(each, terms), terms, policy) for each in cases]
    for row, evidence in zip(rows, cases, strict=True):
        for finding in findings[evidence]:
            assert finding.measure
            row.measures[finding.measure] = _of_measure(evidence, finding, finding.measure in worse)
        is_worse = row.verdict == Verdict.SLOWER or any(m.worse for m in row.measures.values())
        if is_worse and (trailer := acceptance.for_case(terms.accepted, row.name)):
            row.acceptance = str(trailer)
    return rows


def unaffected(case: Case) -> CaseResult:
    return CaseResult(
        name=case.name,
        upstream_ids=list(case.upstream_ids),
        verdict=Verdict.SKIPPED,
        finding=State.NOT_APPLICABLE,
        reason="the change does not reach it",
        unaffected=True,
    )


def _of_case(
    evidence: Evidence, finding: Finding, terms: Terms, policy: policies.UntilCount
) -> CaseResult:
    own, case = evidence.own, evidence.case
    has_values = own.task.reading != Reading.ONE_CALL and not own.task.measure
    shown = own if has_values else Measurement(Task(case))
    row = CaseResult(
        **asdict(change(shown)),
        name=case.name,
        upstream_ids=list(case.upstream_ids),
        finding=finding.state,
        accepted=finding.state == State.ACCEPTED and not terms.of_variants,
        seconds=round(own.seconds, 2),
        samples=shown.pairs,
        flaky=bool(own.pairs and own.failures) and finding.state != State.BROKEN,
        machine_fault=judging.is_machine_fault(own),
        cleared=evidence.cleared or None,
        stood_for_by=[other.name for other in evidence.stood_for_by],
        own_copies=isinstance(case.spec, ScriptSpec) and bool(case.spec.on_base),
    )
    row.verdict = finding.verdict
    row.not_slower = finding.state == State.CLEARED and finding.verdict == Verdict.UNDECIDED
    row.reason = _reason(evidence, finding, terms, policy)
    if own.problems and row.verdict != Verdict.UNDECIDED:
        row.ratio = row.low = row.high = None
    if own.task.measure and own.pairs:
        row.unit = ""
    per_call = own.per_call
    if alone := evidence.on_head:
        row.parameters, per_call = case.parameters, alone.per_call
        if alone.pairs:
            row.head = statistics.median(v for pair in alone.pairs for v in (pair.base, pair.head))
    row.rate = _rate(row, per_call)
    if own.pairs:
        row.results, row.results_reason = results.agreement(
            evidence, VARIANTS if terms.of_variants else COMMITS
        )
    for look in evidence.at_size.made if evidence.at_size else ():
        if look.costs and (size := look.costs[0][BASE].size):
            row.size = Sizes(size.amount // look.task.scale, size.amount, size.what)
    if case.floor and own.costs and row.base:
        row.in_function = _in_function(own, row.base, finding)
        row.not_slower = False
    _add_why(row, evidence.why.get(own))
    return row


def _of_measure(evidence: Evidence, finding: Finding, shown_elsewhere: bool) -> MeasureResult:
    """`shown_elsewhere` says that some case has this measure worse, which answers for the run."""
    own, measure = evidence.own, finding.measure
    assert measure
    spec, fresh = own.case.row_of(measure), evidence.fresh.get(measure)
    pairs = fresh.pairs if fresh and fresh.pairs else suspicions.pairs_of(own, measure)
    is_open = finding.state == State.OPEN
    if fresh:
        follows_time = not is_open and suspicions.repeats_time(own, fresh)
    else:
        follows_time = not is_open and suspicions.follows_time(own, measure)
    row = MeasureResult(
        **asdict(_sized(spec.plain(finding.verdict, pairs), pairs, spec.unit)),
        finding=finding.state,
        accepted=finding.state == State.ACCEPTED,
        follows_time=follows_time,
        suspected=is_open and not fresh,
        may_be_worse=is_open and not shown_elsewhere,
    )
    if fresh or is_open:
        row.causes = suspicions.causes(fresh or own, measure) or suspicions.causes(own, measure)
    looks = evidence.at_size if measure == Measure.LARGE else None
    if is_open and looks and looks.doubt:
        row.reason = looks.doubt
    elif fresh and fresh.problems:
        row.reason = describe(fresh.problems)
    elif fresh and fresh.finished and row.verdict == Verdict.UNDECIDED:
        row.reason = f"too close to call after {row.pairs} pairs"
    elif row.may_be_worse:
        row.reason = "there was no time for fresh pairs"
    elif looks:
        row.reason = looks.problem
    if fresh and row.worse:
        row.causes += suspicions.outlook(fresh)
    _add_why(row, evidence.why.get(fresh) if fresh else None)
    return row


def _add_why(row: Change, why: Why | str | None) -> None:
    if isinstance(why, str):
        row.reason = row.reason or why
    else:
        row.why = why


def _in_function(own: Measurement, base: float, finding: Finding) -> InFunction:
    def counted(what: Work) -> tuple[float, float] | None:
        known = ([side.signs[WORK].get(what) for side in sides] for sides in own.costs)
        return next(((old, new) for old, new in known if old is not None and new is not None), None)

    calls = counted(Work.CALLS)
    assert calls and isinstance(own.case.spec, InFunctionSpec)
    return InFunction(
        own.case.spec.function,
        calls,
        counted(Work.PYTHON),
        counted(Work.TENSORS),
        allowed=policies.floor_of(own).least_rise(base) / calls[0],
        is_within=finding.state in (State.CLEARED, State.BETTER),
    )


def _rate(row: CaseResult, per_call: Sequence[PerCall | None]) -> Rate | None:
    old, new = per_call
    if not (new and row.head and row.unit == "seconds"):
        return None
    base = old.amount / row.base if old and row.base and old.what == new.what else None
    return Rate(f"{new.what}/s", base, new.amount / row.head)


def _reason(evidence: Evidence, finding: Finding, terms: Terms, policy: policies.UntilCount) -> str:
    own = evidence.own
    sides = VARIANTS if terms.of_variants else COMMITS
    if evidence.cleared:
        return evidence.cleared
    if evidence.stood_for_by:
        cause = "it scatters, and steadier" if own.pairs or own.case.erratic else "other"
        return f"{cause} cases execute the same changed statements"
    if own.problems:
        after = f" (after {count(len(own.pairs), 'pair')})" if own.pairs else ""
        return describe(own.problems, sides) + after
    reasons = []
    if not own.finished:
        reasons.append("not finished" if own.pairs else "not run")
    elif own.task.measure:
        reasons.append(
            "it compiles, so it was traced for graph breaks and recompiles, and not timed"
        )
    elif own.task.reading == Reading.ONE_CALL:
        reasons.append("it runs; --quick measures nothing")
    elif finding.verdict == Verdict.UNDECIDED and not (
        own.case.floor and finding.state == State.CLEARED
    ):
        reasons.append(_why_undecided(own, finding, policy))
    if own.pairs and (failures := own.failures):
        tries = f"{len(failures)} of {own.tries} tries"
        reasons.append(f"flaky: in {tries} {describe(failures[0].problems, sides)}")
    return "; ".join(filter(None, reasons))


def _why_undecided(measurement: Measurement, finding: Finding, policy: policies.UntilCount) -> str:
    judgement, pairs = measurement.judgement, len(measurement.pairs)
    if judgement.suspicious:
        likely = Verdict.SLOWER if judgement.looks_slower else Verdict.FASTER
        return f"probably {likely}; needs more pairs than {pairs}"
    if finding.state == State.CLEARED:
        return ""
    reason = f"too close to call after {pairs} pairs"
    if pairs >= policy.most_pairs(measurement):
        return reason
    if policy.hopeless(measurement):
        return f"{reason}, which scatter too much for more to help"
    return f"{reason}, which used up its time"
