"""Joins the reports of a run's shards. Each has judged its cases at the whole run's error rate."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..stats.rule import Verdict
from ..support.errors import Error
from . import conclusion as data
from . import reading
from .conclusion import Report


def merge(paths: Sequence[Path]) -> Report:
    """`paths` are reports, or folders that are searched for them."""
    reports, faults = {}, []
    for path in _files(paths):
        try:
            report = reading.read(path)
        except reading.UnusableReportError as error:
            faults.append(str(error))
            continue
        if "error" in report:
            faults.append(f"A shard failed: {report['error']}")
        else:
            reports[path] = report
    faults = list(dict.fromkeys(faults))
    if not reports:
        raise Error(" ".join(faults) or f"There is no report in {', '.join(map(str, paths))}.")
    first = _of_one_run(reports)
    if first.get("identical"):
        return data.of_identical(first["base"], first["head"], first["notes"])
    plan, by_number = first["shard"]["plan"], _by_number(reports)
    rows: list[dict[str, Any]] = []
    shards = []
    for number, planned in enumerate(plan, 1):
        part = by_number.get(number, {})
        reason = f"shard {number} of {len(plan)} is missing"
        unrun = [_unrun(name, ids, reason) for name, ids in planned.items()]
        rows += part["cases"] if part else unrun
        facts = {key: part.get(key) for key in ("seconds", "machine")}
        shards.append({"number": number, "cases": len(planned), "missing": not part, **facts})
    parts = list(by_number.values())
    merged = {key: value for key, value in first.items() if key != "shard"} | {
        "interrupted": any(part["interrupted"] for part in parts),
        "seconds": max(part["seconds"] for part in parts),
        "machine": ", ".join(dict.fromkeys(part["machine"] for part in parts)),
        "notes": list(dict.fromkeys(note for part in parts for note in part["notes"])) + faults,
        "shards": shards,
        "cases": rows,
    }
    return data.concluded(merged)


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        yield from sorted(path.rglob("*.json")) if path.is_dir() else [path]


def _of_one_run(reports: dict[Path, Report]) -> Report:
    """Returns the first, once all agree."""
    (first_path, first), *others = reports.items()
    for path, report in reports.items():
        if not ("shard" in report or report.get("identical")):
            raise Error(f"{path} is not a shard's report. Set TORCHRL_ASV_SHARD for each run.")
    for path, report in others:
        for fact, value in _run(report).items():
            if value != _run(first)[fact]:
                raise Error(
                    f"{first_path} and {path} differ in their {fact}, so they are not shards of"
                    " one run. Run every shard with the same commits, suite and options."
                )
    return first


def _run(report: Report) -> dict[str, Any]:
    return {
        "commits": [report[side]["commit"] for side in ("base", "head")],
        "tensordict": [report[side]["tensordict"] for side in ("base", "head")],
        "division of the cases": report.get("shard", {}).get("plan"),
        **{key: report.get(key) for key in ("identical", "torch", "device", "floor", "quick")},
    }


def _by_number(reports: dict[Path, Report]) -> dict[int, Report]:
    found: dict[int, Report] = {}
    for path, report in reports.items():
        number, plan = int(report["shard"]["number"]), report["shard"]["plan"]
        if number in found:
            raise Error(f"{path} is a second report of shard {number}. Give each shard once.")
        names = sorted(row["name"] for row in report["cases"])
        if number > len(plan) or names != sorted(plan[number - 1]):
            raise Error(f"{path} does not hold the cases of shard {number}. Run that shard again.")
        found[number] = report
    return found


def _unrun(name: str, upstream_ids: list[str], reason: str) -> dict[str, Any]:
    return {
        "name": name,
        "upstream_ids": upstream_ids,
        "verdict": Verdict.UNDECIDED,
        **dict.fromkeys(("ratio", "low", "high", "base", "head", "why")),
        "reason": reason,
        "unit": "",
        "pairs": 0,
        "seconds": 0,
    }
