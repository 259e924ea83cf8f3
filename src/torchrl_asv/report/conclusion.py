"""A comparison's verdict in one line, and its exit status."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import UNSET

from ..changes.reach import set_up_only, unreached
from ..stats.rule import UNKNOWN_SHARE, Verdict
from ..support.console import count
from ..support.errors import NO_ANSWER
from . import wording
from .model import CaseResult, ComparisonReport, replace

REGRESSION = 1
RAN = frozenset(Verdict) - {Verdict.FAILED, Verdict.SKIPPED}


def concluded(report: ComparisonReport) -> ComparisonReport:
    if report.changed is not UNSET:
        ran = [row for row in report.cases if row.verdict in RAN]
        missed = unreached(report.changed, [row.runs for row in ran])
        in_setup = set_up_only(missed, [row.sets_up for row in ran])
        report = replace(report, unreached=missed, set_up_only=in_setup)
    summary, status = _conclusion(report)
    if report.unreached and report.changed and report.chosen:
        share = f"{len(report.unreached)} of the {len(report.changed)} changed functions"
        some = share if report.changed[1:] else "the changed function"
        summary += f" No case ran {some}{' outside setup' if report.set_up_only else ''}."
    return replace(report, summary=summary, exit_status=status)


def _conclusion(report: ComparisonReport) -> tuple[str, int]:
    cases, shards = report.chosen, report.shards or []
    missing = sum(shard.missing for shard in shards)
    gaps = ["interrupted"] if report.interrupted else []
    if missing:
        gaps.append(f"{missing} of {count(len(shards), 'shard')} missing")
    if report.unmeasured:
        gaps.append(f"{len(report.unmeasured)} that no shard measured")
    measures = [result for case in cases for result in case.measures.values()]
    doubtful = sum(result.may_be_worse for result in measures)
    absent = all(case.verdict in (Verdict.NEW, Verdict.SKIPPED) for case in cases)
    if (
        report.changed is not UNSET
        and not gaps
        and absent
        and not (doubtful or any(result.worse for result in measures))
        and (not cases or any(c.runs or c.sets_up for c in cases))
    ):
        return _nothing_to_measure(report), 0
    flaky = sum(case.flaky for case in cases)
    accepted = sum(case.accepted for case in cases) + sum(result.accepted for result in measures)
    remarks = ", ".join(
        gaps + [f"{n} {word}" for n, word in ((flaky, "flaky"), (accepted, "accepted")) if n]
    )
    tally = Counter(case.verdict for case in cases)
    words = Counter(_word(case) for v in Verdict for case in cases if case.verdict == v)
    counts = "".join(f"{number} {word}, " for word, number in words.items())
    of_all = f"{counts}of {count(len(cases), 'case')}{remarks and f' ({remarks})'}."
    unknown = any(case.unknown for case in cases)
    open_edits = count(len(unanswered_edits(report)), "changed function")
    alarming = sum(case.judgement.alarming(report.margin) for case in cases)
    measured = any(case.pairs for case in cases)
    slower = [case for case in cases if case.verdict == Verdict.SLOWER]
    if tally[Verdict.BROKEN]:
        return f"Broken: {of_all}", REGRESSION
    if worse := [wording.verdict(case) for case in slower if not case.accepted]:
        return f"{max(worse).capitalize()}: {of_all}", REGRESSION
    if costlier := [m for case in cases for m, each in case.measures.items() if each.fails]:
        return f"Costs more ({', '.join(dict.fromkeys(costlier))}): {of_all}", REGRESSION
    if gaps:
        return f"No answer: {of_all}", NO_ANSWER
    if report.quick:
        ran = f"{tally[Verdict.UNDECIDED]} of {count(len(cases), 'case')} ran on both sides"
        return f"No verdict on speed, because of --quick: {ran}.", NO_ANSWER
    for holds, cause in (
        (alarming, f"{count(alarming, 'case')} may be slower"),
        (doubtful, f"{count(doubtful, 'measure')} may be worse"),
        (any(case.machine_fault for case in cases), "of a fault of the machine"),
        (not measured and tally[Verdict.NEW], "base can run none of the cases"),
        (not measured, "nothing was measured"),
        (too_many_unknown(cases), "too many cases are undecided or failed"),
        (unanswered_edits(report), f"too many cases of {open_edits} are undecided or failed"),
    ):
        if holds:
            return f"No answer, because {cause}: {of_all}", NO_ANSWER
    margin = f"{100 * (report.margin - 1):.3g}%"
    finding = "No slowdown found" if unknown else f"Nothing is slower by {margin} or more"
    finding = "Only accepted slowdowns" if accepted else finding
    return f"{_gain(cases)}{finding}: {of_all}", 0


def _word(case: CaseResult) -> str:
    if case.costlier and case.verdict != Verdict.SLOWER:
        return "costlier"
    if case.stood_for_by:
        return "stood for"
    return "traced" if case.measures and case.verdict == Verdict.SKIPPED else wording.verdict(case)


def unanswered_edits(report: ComparisonReport) -> list[str]:
    """The changed functions whose own cases are open too often, whatever the others show."""
    brought_in, running = defaultdict(list), defaultdict(list)
    for case in report.chosen:
        for name in case.because:
            brought_in[name].append(case)
        for name in case.runs:
            running[name].append(case)
    return [
        name
        for name in report.changed or ()
        if too_many_unknown(brought_in[name]) or too_many_unknown(running[name])
    ]


def too_many_unknown(cases: Sequence[CaseResult]) -> bool:
    runnable = [case for case in cases if case.verdict not in (Verdict.SKIPPED, Verdict.NEW)]
    return sum(case.unknown for case in cases) > UNKNOWN_SHARE * len(runnable)


def _nothing_to_measure(report: ComparisonReport) -> str:
    if report.shard and any(report.shard.plan):
        return "This shard has no case to measure."
    if new := sum(case.verdict == Verdict.NEW for case in report.cases):
        return f"Nothing to compare: base cannot run the {count(new, 'new case')}."
    if not report.changed:
        return "No case runs the changed code: no function differs, so nothing was measured."
    changed = count(len(report.changed), "changed function")
    return f"No case runs the changed code, so nothing is known of the speed of {changed}."


def _gain(cases: Sequence[CaseResult]) -> str:
    if not (better := [case for case in cases if case.verdict == Verdict.FASTER]):
        return ""
    best = min(better, key=lambda case: case.judgement.as_cost().ratio or 0)
    size = f" at {best.ratio:.3f}x of base" if best.ratio else ""
    others = f", and {count(len(better) - 1, 'more case')}" if len(better) > 1 else ""
    return f"{wording.verdict(best).capitalize()}: {wording.benchmark(best)}{size}{others}. "
