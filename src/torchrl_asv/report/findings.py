"""The findings that a report holds."""

from collections.abc import Iterator, Sequence

from msgspec import UNSET

from ..stats.findings import CLOSED_BY, Finding, State
from ..stats.measures import Measure
from ..stats.rule import PAIRS_FOR_CHANGE, Verdict
from ..support.console import count
from .model import CaseResult, ComparisonReport, MeasureResult


def of_rows(rows: Sequence[CaseResult]) -> Iterator[Finding]:
    for row in rows:
        edits = [("brought", name) for name in row.because] + [("run", name) for name in row.runs]
        yield Finding(row.finding or State.OPEN, row.verdict, None, edits)
        for measure, result in row.measures.items():
            yield of_measure(measure, result)


def of_measure(measure: Measure, result: MeasureResult) -> Finding:
    return Finding(result.finding or State.OPEN, result.verdict, measure)


def of_comparison(report: ComparisonReport) -> list[Finding]:
    """With an open one for the run itself, if it has a gap or has compared nothing."""
    found = list(of_rows(report.chosen))
    compared = any(row.pairs for row in report.chosen)
    if gaps(report) or not (compared or has_nothing_to_compare(report)):
        found.append(Finding())
    return found


def gaps(report: ComparisonReport) -> list[str]:
    found = ["interrupted"] if report.interrupted else []
    if missing := sum(shard.missing for shard in report.shards or []):
        found.append(f"{missing} of {count(len(report.shards or []), 'shard')} missing")
    if report.unmeasured:
        found.append(f"{len(report.unmeasured)} that no shard measured")
    return found


def has_nothing_to_compare(report: ComparisonReport) -> bool:
    """Whether the change chose the cases, and is known to reach none that runs on both sides."""
    cases = report.chosen
    absent = all(case.verdict in (Verdict.NEW, Verdict.SKIPPED) for case in cases)
    known = not cases or any(case.runs or case.sets_up or case.cleared for case in cases)
    return report.changed is not UNSET and absent and known


def settle(report: ComparisonReport) -> None:
    """Give the rows of a report from elsewhere the findings that their verdicts allow.

    An earlier release states none. One that is stated as open stays so.
    """
    for row in report.cases:
        if row.finding != State.OPEN:
            row.finding = _allowed_for_case(row, report)
        for result in row.measures.values():
            if result.finding != State.OPEN:
                result.finding = _allowed_for_measure(result)


def _allowed_for_case(row: CaseResult, report: ComparisonReport) -> State:
    if row.in_function and row.in_function.is_within and row.verdict != Verdict.FASTER:
        return State.CLEARED
    if row.verdict != Verdict.UNDECIDED:
        accepted = row.verdict == Verdict.SLOWER and row.accepted
        return State.ACCEPTED if accepted else CLOSED_BY.get(row.verdict, State.OPEN)
    if row.pairs < PAIRS_FOR_CHANGE or row.machine_fault or row.judgement.alarming(report.margin):
        return State.OPEN
    return State.CLEARED if row.not_slower else State.CLOSE_CALL


def _allowed_for_measure(result: MeasureResult) -> State:
    if result.worse:
        return State.ACCEPTED if result.accepted else State.WORSE
    if result.may_be_worse or result.suspected:
        return State.OPEN
    return result.finding or State.CLEARED
