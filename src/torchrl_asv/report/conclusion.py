"""A comparison's verdict in one line, and its exit status."""

from collections import Counter

from ..stats.rule import Verdict
from ..support.console import count
from ..support.errors import NO_ANSWER
from .model import ComparisonReport, replace

REGRESSION = 1
# With more than this share of the cases that can run undecided or failed, a run is no answer.
UNKNOWN_SHARE = 0.1


def concluded(report: ComparisonReport) -> ComparisonReport:
    summary, status = _conclusion(report)
    return replace(report, summary=summary, exit_status=status)


def _conclusion(report: ComparisonReport) -> tuple[str, int]:
    cases, shards = report.cases, report.shards or []
    missing = sum(shard.missing for shard in shards)
    gaps = ["interrupted"] * report.interrupted
    gaps += [f"{missing} of {count(len(shards), 'shard')} missing"] * bool(missing)
    flaky = sum(case.flaky for case in cases)
    remarks = ", ".join(gaps + [f"{flaky} flaky"] * bool(flaky))
    tally = Counter(case.verdict for case in cases)
    counts = ", ".join(f"{tally[verdict]} {verdict}" for verdict in Verdict if tally[verdict])
    of_all = f"{counts}, of {count(len(cases), 'case')}{remarks and f' ({remarks})'}."
    unknown = tally[Verdict.UNDECIDED] + tally[Verdict.FAILED]
    runnable = len(cases) - tally[Verdict.SKIPPED] - tally[Verdict.NEW]
    alarming = sum(case.judgement.alarming(report.margin) for case in cases)
    if tally[Verdict.BROKEN] or tally[Verdict.SLOWER]:
        return f"{'Broken' if tally[Verdict.BROKEN] else 'Slower'}: {of_all}", REGRESSION
    if gaps:
        return f"No answer: {of_all}", NO_ANSWER
    if report.quick:
        ran = f"{tally[Verdict.UNDECIDED]} of {count(len(cases), 'case')} ran on both sides"
        return f"No verdict on speed, because of --quick: {ran}.", NO_ANSWER
    for holds, cause in (
        (alarming, f"{count(alarming, 'case')} may be slower"),
        (any(case.machine_fault for case in cases), "of a fault of the machine"),
        (not any(case.pairs for case in cases), "nothing was measured"),
        (unknown > UNKNOWN_SHARE * runnable, "too many cases are undecided or failed"),
    ):
        if holds:
            return f"No answer, because {cause}: {of_all}", NO_ANSWER
    if unknown:
        return f"No slowdown found: {of_all}", 0
    return f"Nothing is slower by {100 * (report.margin - 1):.3g}% or more: {of_all}", 0
