"""The report as plain data: what `latest.json` holds, and what the other forms are made from."""

import dataclasses
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..builds.builder import Build
from ..engine.sampler import Finding
from ..git.repository import Commit
from ..stats.causes import Explanation
from ..stats.rule import Verdict
from ..stats.samples import Pair
from ..suite.cases import Case
from ..support.console import count
from ..support.errors import NO_ANSWER

FORMAT = 1
REGRESSION = 1
# With more than this share of the cases undecided or failed, a run is no answer.
UNKNOWN_SHARE = 0.1
IDENTICAL = "Nothing to measure: the two commits give identical Builds, so nothing can be slower."

Report = dict[str, Any]


def side(commit: Commit, build: Build | None = None) -> dict[str, Any]:
    return {
        "commit": commit.hash,
        "label": commit.label,
        "revision": commit.revision,
        "tensordict": build and str(build.tensordict),
        "borrows_tensordict": bool(build and build.borrows_tensordict),
    }


def without_cases(summary: str, status: int, **facts: Any) -> Report:
    return {"format": FORMAT, "summary": summary, "exit_status": status, **facts, "cases": []}


def of_error(message: str) -> Report:
    return without_cases(f"No answer: {message}", NO_ANSWER, error=message)


def of_identical(base: dict[str, Any], head: dict[str, Any], notes: list[str]) -> Report:
    return without_cases(IDENTICAL, 0, identical=True, notes=notes, base=base, head=head)


def of_findings(findings: Sequence[Finding], samples: bool, **facts: Any) -> Report:
    cases = [_case(finding, samples) for finding in findings]
    return concluded(without_cases("", NO_ANSWER, **facts) | {"cases": cases})


def concluded(report: Report) -> Report:
    """With the summary and the exit status that its cases give."""
    shards = report.get("shards", [])
    missing = sum(shard["missing"] for shard in shards)
    gap = f"{missing} of {count(len(shards), 'shard')} missing" if missing else ""
    summary, status = _conclusion(report, gap)
    return report | {"summary": summary, "exit_status": status}


def _conclusion(report: Report, gap: str) -> tuple[str, int]:
    """The verdict in one line, and the exit status. `gap` says what else the run lacks."""
    cases, margin, quick = report["cases"], report["margin"], report["quick"]
    gap = ", ".join(filter(None, ["interrupted" * report["interrupted"], gap]))
    tally = Counter(case["verdict"] for case in cases)
    counts = ", ".join(f"{tally[verdict]} {verdict}" for verdict in Verdict if tally[verdict])
    of_all = f"{counts}, of {count(len(cases), 'case')}{gap and f' ({gap})'}."
    unknown = tally[Verdict.UNDECIDED] + tally[Verdict.FAILED]
    if tally[Verdict.BROKEN] or tally[Verdict.SLOWER]:
        return f"{'Broken' if tally[Verdict.BROKEN] else 'Slower'}: {of_all}", REGRESSION
    if quick and not gap:
        ran = f"{tally[Verdict.UNDECIDED]} of {count(len(cases), 'case')} ran on both sides"
        return f"No verdict on speed, because of --quick: {ran}.", NO_ANSWER
    if gap:
        return f"No answer: {of_all}", NO_ANSWER
    if not any(case["pairs"] for case in cases):
        return f"No answer, because nothing was measured: {of_all}", NO_ANSWER
    if unknown > UNKNOWN_SHARE * len(cases):
        return f"No answer, because too many cases are undecided or failed: {of_all}", NO_ANSWER
    if unknown:
        return f"No slowdown found: {of_all}", 0
    return f"Nothing is slower by {margin - 1:.0%} or more: {of_all}", 0


def _case(finding: Finding, samples: bool) -> dict[str, Any]:
    case, pairs = finding.case, finding.pairs
    row = {
        "name": case.name,
        "upstream_ids": list(case.upstream_ids),
        **dataclasses.asdict(finding.judgement),
        "reason": finding.reason,
        **values(case, pairs),
        "seconds": round(finding.seconds, 2),
        "why": why(case, finding.explanation),
    }
    return row | ({"samples": [dataclasses.asdict(pair) for pair in pairs]} if samples else {})


def values(case: Case, pairs: Sequence[Pair]) -> dict[str, Any]:
    return {
        "unit": case.benchmark["unit"],
        "base": statistics.median(pair.base for pair in pairs) if pairs else None,
        "head": statistics.median(pair.head for pair in pairs) if pairs else None,
        "pairs": len(pairs),
    }


def why(case: Case, explanation: Explanation | None) -> dict[str, Any] | None:
    if explanation is None:
        return None
    return {
        "python_calls": explanation.python_calls,
        "tensor_operations": explanation.tensor_operations,
        "functions": [dataclasses.asdict(suspect) for suspect in explanation.leading()],
        "main_process_only": case.multiprocess,
    }
