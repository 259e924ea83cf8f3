"""Joins the reports of a run's shards. Each has judged its cases at the whole run's error rate."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import UNSET

from ..stats.rule import Verdict
from ..support.errors import Error
from . import areas, reading
from .conclusion import concluded
from .model import CaseResult, ComparisonReport, ErrorReport, IdenticalReport, MergedShard, replace
from .statements import ChangedStatement

Part = ComparisonReport | IdenticalReport


def merge(paths: Sequence[Path]) -> Part:
    """`paths` are reports, or folders that are searched for them."""
    reports: dict[Path, Part] = {}
    faults = []
    for path in (f for p in paths for f in (sorted(p.rglob("*.json")) if p.is_dir() else [p])):
        try:
            if isinstance(report := reading.read(path), ErrorReport):
                faults.append(f"A shard failed: {report.error}")
            else:
                reports[path] = report
        except reading.UnusableReportError as error:
            faults.append(str(error))
    faults = list(dict.fromkeys(faults))
    if not reports:
        raise Error(" ".join(faults) or f"There is no report in {', '.join(map(str, paths))}.")
    first = _of_one_run(reports)
    if isinstance(first, IdenticalReport) or not first.shard:
        return first
    plan, by_number = first.shard.plan, _by_number(reports)
    rows, shards = [], []
    for number, planned in enumerate(plan, 1):
        shards.append(shard := MergedShard(number=number, cases=len(planned), missing=True))
        if part := by_number.get(number):
            shard.cases = len(part.chosen)
            shard.missing = False
            shard.seconds = part.seconds
            shard.machine = part.machine
        reason = f"shard {number} of {len(plan)} is missing"
        unrun = [
            CaseResult(name=name, upstream_ids=ids, verdict=Verdict.UNDECIDED, reason=reason)
            for name, ids in planned.items()
        ]
        rows += part.chosen if part else unrun
    parts = list(by_number.values())
    spared = {name for part in parts if part.shard for name in part.shard.spared}
    unmeasured = _unmeasured(parts, {row.name for row in rows} | spared)
    rows += unmeasured
    settled = {row.name for row in rows}
    rows += {
        c.name: c for p in parts for c in p.cases if c.unaffected and c.name not in settled
    }.values()
    left_out = {c.name: c for part in parts for c in part.left_out if c.name not in settled}
    statements = _statements(parts)
    is_covered = bool(statements) and all(each.measured for each in statements or ())

    def is_left(function: str, by: ComparisonReport) -> bool:
        """Whether what one shard has not measured of the function, no other has either."""
        if statements is not None:
            return any(each.function == function and not each.measured for each in statements)
        others = (row for part in parts if part is not by for row in part.chosen if row.pairs)
        return not any(function in row.runs for row in others)

    without_test = (name for part in parts for name in part.without_test if is_left(name, part))
    merged = replace(
        first,
        interrupted=any(part.interrupted for part in parts),
        seconds=max(part.seconds for part in parts),
        machine=", ".join(dict.fromkeys(part.machine for part in parts)),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)) + faults,
        hash_seeds=[seed for part in parts for seed in part.hash_seeds],
        shard=UNSET,
        shards=shards,
        unmeasured=[row.name for row in unmeasured],
        statements=statements,
        untested=[u for part in parts for u in part.untested if is_left(u.function, part)],
        without_test=list(dict.fromkeys(without_test)),
        tests=[] if is_covered else list(dict.fromkeys(name for p in parts for name in p.tests)),
        left_out=list(left_out.values()),
        areas=areas.merged(parts, rows),
        cases=rows,
    )
    return concluded(merged)


def _statements(parts: Sequence[ComparisonReport]) -> list[ChangedStatement] | None:
    """One that any shard has measured is measured."""
    lists = [part.statements for part in parts if part.statements is not None]
    if len(lists) < len(parts) or len(set(map(len, lists))) > 1:
        return None
    alike = zip(*lists, strict=True)
    return [replace(each[0], measured=any(one.measured for one in each)) for each in alike]


def _unmeasured(parts: Sequence[ComparisonReport], reported: set[str]) -> list[CaseResult]:
    """Machines that trace anew may differ on a case. One that any of them chose must not vanish."""
    rows = {}
    for shard in (part.shard for part in parts if part.shard):
        for number, planned in enumerate(shard.plan, 1):
            reason = f"shard {shard.number} chose it for shard {number}, which did not measure it"
            for name in sorted(planned.keys() - reported):
                rows[name] = CaseResult(
                    name=name, upstream_ids=planned[name], verdict=Verdict.UNDECIDED, reason=reason
                )
    return list(rows.values())


def _of_one_run(reports: dict[Path, Part]) -> Part:
    """Returns the first of those that say most, once all agree."""
    first_path, first = max(reports.items(), key=lambda item: len(_run(item[1])))
    for path, report in reports.items():
        if isinstance(report, ComparisonReport) and not report.shard:
            raise Error(f"{path} is not a shard's report. Set TORCHRL_ASV_SHARD for each run.")
        for fact, value in _run(report).items():
            if value != _run(first)[fact]:
                raise Error(
                    f"{first_path} and {path} differ in their {fact}, so they are not shards of"
                    " one run. Run every shard with the same commits, suite and options."
                )
    return first


def _run(report: Part) -> dict[str, Any]:
    options = ("identical", "torch", "device", "floor", "margin", "quick")
    plan = getattr(getattr(report, "shard", None), "plan", [])
    changed = getattr(report, "changed", UNSET)
    division = {"division of the cases": plan if changed is UNSET else changed}
    has_chosen = getattr(getattr(report, "shard", None), "has_chosen", True)
    return {
        "commits": (report.base.commit, report.head.commit),
        "tensordict": (report.base.tensordict, report.head.tensordict),
        **{option: getattr(report, option, None) for option in options},
        "division into shards": len(plan),
        **(division if has_chosen else {}),
    }


def _by_number(reports: dict[Path, Part]) -> dict[int, ComparisonReport]:
    found = {}
    for path, report in reports.items():
        assert isinstance(report, ComparisonReport) and report.shard
        number, plan = report.shard.number, report.shard.plan
        if number in found:
            raise Error(f"{path} is a second report of shard {number}. Give each shard once.")
        if number > len(plan) or sorted(c.name for c in report.chosen) != sorted(plan[number - 1]):
            raise Error(f"{path} does not hold the cases of shard {number}. Run that shard again.")
        found[number] = report
    return found
