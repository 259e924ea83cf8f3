"""The report of `asv find`: its data, and what it says in which order."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from ..builds.builder import Build
from ..engine.probes import CaseLab
from ..search.bisect import Kind, Result
from ..search.blame import Blame, Package
from ..search.evidence import Evidence, Fault
from ..stats.causes import Explanation
from ..stats.rule import Judgement, Verdict
from ..support.console import count
from ..support.errors import NO_ANSWER
from . import conclusion as data
from . import document
from .conclusion import Report
from .document import Code, Item, Line, Row, Section

NO_CHANGE = 1
LISTED_COMMITS = 10
RANGES = {
    Kind.HIDDEN: "commits that give no value hide which",
    Kind.SPREAD: "no single commit could be shown to carry the change",
    Kind.BROKEN: "commits with other faults hide which",
}


def culprit(lab: CaseLab, evidence: Evidence, blame: Blame, why: Explanation | None) -> Row:
    low, high = blame.step.span
    commits = lab.builds.commits
    blamed = [] if blame.package == Package.TENSORDICT else commits[low + 1 : high + 1]
    problem = evidence.problem(high)
    judgement = Judgement(Verdict.BROKEN) if problem else evidence.decide(blame.base, blame.head)
    pairs = [] if problem else evidence.pairs(blame.base, blame.head)
    sides = [lab.builds.get(point) for point in (blame.base, blame.head)]
    return {
        "commits": [commit.hash for commit in blamed],
        **dataclasses.asdict(judgement),
        **data.values(lab.case, pairs),
        "kind": blame.step.kind,
        "package": blame.package,
        "after": commits[low].hash,
        "until": commits[high].hash,
        "tensordict": [str(b.tensordict) if isinstance(b, Build) else None for b in sides],
        "reason": f"{problem.fault}: {problem.reason}" if problem else "",
        "log": [{"commit": commit.hash, **commit.about} for commit in blamed[:LISTED_COMMITS]],
        "why": data.why(lab.case, why),
    }


def report(
    lab: CaseLab,
    evidence: Evidence,
    result: Result,
    found: list[Row],
    family_bounds: Sequence[float | None],
    notes: list[str],
    **facts: Any,
) -> Report:
    commits = lab.builds.commits
    if result.ends and result.ends[0]:
        notes.append(f"The first commit found to give a value is {commits[result.ends[0]].label}.")
    for low, high in result.doubts:
        span = f"{commits[low].revision}..{commits[high].revision}"
        notes.append(f"A further change in {span} is neither shown nor ruled out.")
    if found:
        summary, status = _found(found), 0
    else:
        summary, status = _not_found(evidence, result, family_bounds)
    ends = {
        name: (commits[i], lab.builds.get(i))
        for name, i in (("base", 0), ("head", len(commits) - 1))
    }
    sides = {n: data.side(c, b if isinstance(b, Build) else None) for n, (c, b) in ends.items()}
    old, new = (side["tensordict"] for side in sides.values())
    if status == NO_CHANGE and old and new and old != new:
        notes.append(
            "The ends have different tensordicts, whose changes can hide TorchRL's."
            f" To search TorchRL alone, set TORCHRL_ASV_TENSORDICT={new}."
        )
    return {
        "format": data.FORMAT,
        "summary": summary,
        "exit_status": status,
        **sides,
        **facts,
        "notes": notes,
        "case": lab.case.name,
        "upstream_ids": list(lab.case.upstream_ids),
        "overall": result.overall and dataclasses.asdict(result.overall),
        "measurements": len(lab.journal.entries) - 1,
        "builds": len(lab.builds.by_name),
        "stepped_over": [
            {"commit": commits[index].hash, "fault": problem.fault, "reason": problem.reason}
            for index, problem in evidence.unusable.items()
        ],
        "culprits": found,
    }


def _found(found: Sequence[Row]) -> str:
    def phrase(row: Row) -> str:
        size = f"{row['ratio']:.3f}x " if row["ratio"] else ""
        if row["package"] == Package.TENSORDICT:
            return f"{size}{row['verdict']} with tensordict {' to '.join(row['tensordict'])}"
        where = f"at {row['until'][:8]}"
        if len(row["commits"]) > 1:
            where = (
                f"within the {len(row['commits'])} commits {row['after'][:8]}..{row['until'][:8]}"
            )
        either = " or its tensordict" if row["package"] == Package.UNKNOWN else ""
        return f"{size}{row['verdict']} {where}{either}"

    return f"Found {count(len(found), 'change')}: {'; '.join(map(phrase, found))}."


def _not_found(
    evidence: Evidence, result: Result, family_bounds: Sequence[float | None]
) -> tuple[str, int]:
    overall, unusable = result.overall, evidence.unusable
    if not overall:
        faults = " or ".join(dict.fromkeys(problem.fault for problem in unusable.values()))
        tried = count(len(unusable), "commit")
        return f"No answer: no two commits give a value. The case {faults} on {tried}.", NO_ANSWER
    if 0 in unusable and unusable[0].fault != Fault.SKIP:
        rest = "the commits that give a value show no such change"
        return f"No answer: the start of the range {unusable[0].fault}, and {rest}.", NO_ANSWER
    slower = evidence.wanted == Verdict.SLOWER
    summary = f"No confirmed {'slowdown' if slower else 'improvement'} between the ends"
    if overall.ratio and overall.low and overall.high:
        summary += f": {overall.ratio:.3f}x ({overall.low:.3f} to {overall.high:.3f})"
        bounds = [overall.high if slower else overall.low, *filter(None, family_bounds)]
        size = max(evidence.rule.margin, *(b if slower else 1 / b for b in bounds))
        summary += f". One of {size - 1:.0%} or more would have been seen"
    if overall.verdict in (Verdict.SLOWER, Verdict.FASTER):
        flag = "add" if slower else "leave out"
        summary += f". The case got {overall.verdict}; to find where, {flag} --invert"
    elif overall.suspicious:
        summary += ". It looks like a change, but the case is too noisy on this machine to prove it"
    return f"{summary}.", NO_CHANGE


def sections(report: Report) -> list[Section]:
    found = report["culprits"]
    passed = [
        Item([Code(row["commit"][:8]), f" {row['fault']}: ", Code(row["reason"])])
        for row in report["stepped_over"]
    ]
    prefix, name = document.command_prefix(report), document.quoted(report["case"])
    commands = []
    for row in found:
        ends = f"{row['after'][:12]} {row['until'][:12]}"
        if row["verdict"] == Verdict.BROKEN:
            commands.append(f"{prefix}asv continuous {ends} -e -b {name}")
        elif row["package"] != Package.TENSORDICT:
            commands.append(f"{prefix}torchrl-asv explain {ends} -b {name}")
    listed = [
        Section("Case", [Item([Code(report["case"])])]),
        Section(f"Changes ({len(found)})", [_item(report, row) for row in found]),
        Section(f"Commits that give no value ({len(passed)})", passed),
        Section("Next", commands=commands),
    ]
    return [section for section in listed if section.items or section.commands]


def _item(report: Report, row: Row) -> Item:
    details: list[Line] = []
    versions: Line = [Code(row["tensordict"][0]), " to ", Code(row["tensordict"][1] or "")]
    if row["package"] == Package.TENSORDICT:
        details.append(["tensordict carries it, from ", *versions, "; no TorchRL commit does"])
    elif len(row["commits"]) > 1:
        details.append([f"It lies within {len(row['commits'])} commits: {RANGES[row['kind']]}"])
    details += [
        [Code(entry["commit"][:12]), " ", Code(entry["subject"]), " by ", Code(entry["author"])]
        for entry in row["log"]
    ]
    if more := len(row["commits"]) - len(row["log"]):
        details.append([f"and {more} more"])
    if row["package"] == Package.UNKNOWN:
        details.append(
            ["tensordict moves too, from ", *versions, "; a swap did not tell them apart"]
        )
    if row["verdict"] == Verdict.BROKEN:
        return Item(["Broken: the case ", Code(row["reason"])], details)
    details += document.why(row["why"]) if row["why"] else []
    return Item(document.measurement(row | {"name": report["case"]}), details)
