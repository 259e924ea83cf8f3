"""A comparison's exit status, and its verdict in one line."""

from collections import Counter
from collections.abc import Sequence

from msgspec import UNSET

from ..changes.reach import set_up_only, unreached
from ..stats.findings import (
    FAILS,
    PASSES,
    State,
    exit_status,
    too_many_close_calls,
    unanswered_edits,
)
from ..stats.rule import Verdict
from ..support.console import count
from . import findings, statements, wording
from .model import CaseResult, ComparisonReport, replace

RAN = frozenset(Verdict) - {Verdict.FAILED, Verdict.SKIPPED}


def concluded(report: ComparisonReport) -> ComparisonReport:
    if report.changed is not UNSET:
        ran = [row for row in report.cases if row.verdict in RAN]
        missed = unreached(report.changed, [row.runs for row in ran])
        in_setup = set_up_only(missed, [row.sets_up for row in ran])
        report = replace(report, unreached=missed, set_up_only=in_setup)
    status = exit_status(findings.of_comparison(report))
    summary = _headline(report, status)
    ranges = None if report.statements is None else statements.unexecuted(report.statements)
    return replace(report, summary=summary + _extent(report), exit_status=status, unexecuted=ranges)


def _extent(report: ComparisonReport) -> str:
    """How much of the change the verdict is about."""
    if not any(case.pairs or case.head for case in report.chosen):
        return ""
    text = f" Measured: {statements.share(report.statements)}." if report.statements else ""
    if report.changed and report.unreached:
        share = f"{len(report.unreached or ())} of the {len(report.changed)} changed functions"
        some = share if report.changed[1:] else "the changed function"
        text += f" No case ran {some}{' outside setup' if report.set_up_only else ''}."
    return text


def _headline(report: ComparisonReport, status: int) -> str:
    cases = report.chosen
    if status == FAILS:
        return f"{_fault(cases)}: {_tally(report)}"
    if status == PASSES and findings.has_nothing_to_compare(report):
        return _nothing_to_measure(report)
    if status == PASSES:
        return f"{_gain(cases)}{_assurance(report)}: {_tally(report)}"
    if findings.gaps(report):
        return f"No answer: {_tally(report)}"
    if report.quick:
        ran = sum(case.verdict == Verdict.UNDECIDED for case in cases)
        share = f"{ran} of {count(len(cases), 'case')}"
        return f"No verdict on speed, because of --quick: {share} ran on both sides."
    return f"No answer, because {doubt(cases, report.margin)}: {_tally(report)}"


def _fault(cases: Sequence[CaseResult]) -> str:
    if any(case.finding == State.BROKEN for case in cases):
        return "Broken"
    if worse := [wording.verdict(case) for case in cases if case.finding == State.WORSE]:
        return max(worse).capitalize()
    costlier = [name for case in cases for name, each in case.measures.items() if each.fails]
    return f"Costs more ({', '.join(dict.fromkeys(costlier))})"


def _assurance(report: ComparisonReport) -> str:
    if _accepted(report.chosen):
        return "Only accepted slowdowns"
    missed_all = report.statements and not any(each.measured for each in report.statements)
    if missed_all and report.changed is UNSET:
        return "These cases are no slower, but execute no changed statement"
    if any(case.unknown for case in report.chosen):
        return "No slowdown found"
    return f"Nothing is slower by {100 * (report.margin - 1):.3g}% or more"


def doubt(cases: Sequence[CaseResult], margin: float) -> str:
    """The first reason why these rows are no answer."""
    found = list(findings.of_rows(cases))
    alarming = sum(case.judgement.alarming(margin) for case in cases)
    doubtful = sum(each.state == State.OPEN for each in found if each.measure)
    failed = sum(case.verdict == Verdict.FAILED for case in cases)
    unfinished = sum(each.state == State.OPEN for each in found if not each.measure)
    edits = count(len(unanswered_edits(found)), "changed function")
    reasons = (
        (alarming, f"{count(alarming, 'case')} may be slower"),
        (doubtful, f"{count(doubtful, 'measure')} may be worse"),
        (any(case.machine_fault for case in cases), "of a fault of the machine"),
        (failed, f"{count(failed, 'case')} failed"),
        (unfinished, f"{count(unfinished, 'case')} did not finish"),
        (too_many_close_calls(found), "too many cases are undecided"),
        (unanswered_edits(found), f"too many cases of {edits} are undecided"),
        (any(case.verdict == Verdict.NEW for case in cases), "base can run none of the cases"),
    )
    return next((reason for holds, reason in reasons if holds), "nothing was measured")


def _accepted(cases: Sequence[CaseResult]) -> int:
    return sum(each.state == State.ACCEPTED for each in findings.of_rows(cases))


def _tally(report: ComparisonReport) -> str:
    cases = report.chosen
    remarks = findings.gaps(report)
    if flaky := sum(case.flaky for case in cases):
        remarks.append(f"{flaky} flaky")
    if accepted := _accepted(cases):
        remarks.append(f"{accepted} accepted")
    words = Counter(_word(case) for v in Verdict for case in cases if case.verdict == v)
    counts = "".join(f"{number} {word}, " for word, number in words.items())
    brackets = f" ({', '.join(remarks)})" if remarks else ""
    return f"{counts}of {count(len(cases), 'case')}{brackets}."


def _word(case: CaseResult) -> str:
    if case.costlier and case.verdict != Verdict.SLOWER:
        return "costlier"
    if case.cleared:
        return "cleared"
    if case.stood_for_by:
        return "stood for"
    return "traced" if case.measures and case.verdict == Verdict.SKIPPED else wording.verdict(case)


def _nothing_to_measure(report: ComparisonReport) -> str:
    if report.shard and any(report.shard.plan):
        return "This shard has no case to measure."
    if new := sum(case.verdict == Verdict.NEW for case in report.cases):
        return f"Nothing to compare: base cannot run the {count(new, 'new case')}."
    if not report.changed:
        return "No case runs the changed code: no function differs, so nothing was measured."
    if report.statements and all(each.measured for each in report.statements):
        return "Nothing to time: only conditions changed, which cost nothing and decide as before."
    changed = count(len(report.changed), "changed function")
    return f"No case runs the changed code, so nothing is known of the speed of {changed}."


def _gain(cases: Sequence[CaseResult]) -> str:
    if not (better := [case for case in cases if case.verdict == Verdict.FASTER]):
        cheaper = [name for case in cases for name, each in case.measures.items() if each.better]
        return f"Costs less ({', '.join(dict.fromkeys(cheaper))}). " if cheaper else ""
    best = min(better, key=lambda case: case.judgement.as_cost().ratio or 0)
    size = f" at {best.ratio:.3f}x of base" if best.ratio else ""
    others = f", and {count(len(better) - 1, 'more case')}" if len(better) > 1 else ""
    return f"{wording.verdict(best).capitalize()}: {wording.benchmark(best)}{size}{others}. "
