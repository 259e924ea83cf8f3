"""A comparison's exit status, and its verdict in one line."""

from msgspec import UNSET

from ..changes.reach import set_up_only, unreached
from ..stats.findings import exit_status
from ..stats.rule import Verdict
from . import findings, headline, statements
from .model import ComparisonReport, replace

RAN = frozenset(Verdict) - {Verdict.FAILED, Verdict.SKIPPED}


def concluded(report: ComparisonReport) -> ComparisonReport:
    if report.changed is not UNSET:
        ran = [row for row in report.cases if row.verdict in RAN]
        # The calls of a case that counts bytes say nothing of a function's time.
        untimed = unreached(report.changed, [row.runs for row in ran if row.unit != "bytes"])
        in_setup = set_up_only(untimed, [row.sets_up for row in ran])
        unrun = unreached(report.changed, [row.runs for row in ran])
        missed = [name for name in untimed if name in unrun or name in in_setup]
        report = replace(report, unreached=missed, set_up_only=in_setup)
    status = exit_status(findings.of_comparison(report))
    ranges = None if report.statements is None else statements.unexecuted(report.statements)
    report = replace(report, exit_status=status, unexecuted=ranges)
    return replace(report, summary=headline.of(report))
