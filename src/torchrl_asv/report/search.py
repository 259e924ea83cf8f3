"""What the report of `asv find` concludes, what it says, and in which order."""

from collections.abc import Sequence

from ..bisection.bisect import Kind
from ..bisection.blame import Package
from ..bisection.evidence import Fault
from ..stats.measures import MEASURES, Measure
from ..stats.rule import CHANGES, DEFAULT_MARGIN, Verdict
from ..support.console import count, quoted
from ..support.errors import NO_ANSWER
from . import wording
from .document import Code, Item, Prose, Section, Text, command, figures, joined, why
from .measures import shares_of
from .model import Culprit, SearchReport, replace

NO_CHANGE = 1
RANGES = {
    Kind.HIDDEN: "commits that give no value hide which",
    Kind.SPREAD: "no single commit could be shown to carry the change",
    Kind.BROKEN: "commits with other faults hide which",
}


def concluded(report: SearchReport, wanted: Verdict, bounds: Sequence[float]) -> SearchReport:
    """`bounds` are the far ends of the intervals of the cases that were not followed."""
    if found := report.culprits:
        summary = f"Found {count(len(found), 'change')}: {'; '.join(map(_phrase, found))}."
        return replace(report, summary=summary, exit_status=0)
    summary, status = _not_found(report, wanted == Verdict.SLOWER, bounds)
    old, new = report.base.tensordict, report.head.tensordict
    if status == NO_CHANGE and old and new and old != new:
        report.notes.append(
            "The ends have different tensordicts, whose changes can hide TorchRL's."
            f" To search TorchRL alone, set TORCHRL_ASV_TENSORDICT={new}."
        )
    return replace(report, summary=summary, exit_status=status)


def _phrase(row: Culprit) -> str:
    if row.package == Package.TENSORDICT:
        versions = f"{row.tensordict[0]} to {row.tensordict[1]}"
        if len(row.tensordict_commits) == 1:
            versions += f", at its {row.tensordict_commits[0].commit[:8]}"
        return f"{wording.change(row)} with tensordict {versions}"
    where = f"at {row.until[:8]}"
    if len(row.commits) > 1:
        where = f"within the {len(row.commits)} commits {row.after[:8]}..{row.until[:8]}"
    if row.package == Package.UNKNOWN:
        where += " or its tensordict"
    return f"{wording.change(row)} {where}"


def _not_found(report: SearchReport, slower: bool, bounds: Sequence[float]) -> tuple[str, int]:
    overall = report.overall
    faults = {row.commit: row.fault for row in report.stepped_over}
    if not overall:
        tried = f"{' or '.join(dict.fromkeys(faults.values()))} on {count(len(faults), 'commit')}"
        return f"No answer: no two commits give a value. The case {tried}.", NO_ANSWER
    if (fault := faults.get(report.base.commit)) not in (None, Fault.SKIP):
        rest = "the commits that give a value show no such change"
        return f"No answer: the start of the range {fault}, and {rest}.", NO_ANSWER
    summary = f"No confirmed {'slowdown' if slower else 'improvement'} between the ends"
    margin = DEFAULT_MARGIN
    if report.measure:
        margin = MEASURES[report.measure].floor ** 2
        summary += f" in `{report.measure}`"
    elif overall.ratio and overall.low and overall.high:
        summary += f" (95% interval: {wording.interval(cost := overall.as_cost())})"
        bounds = [(cost.high if slower else cost.low) or 1, *bounds]
        size = max(DEFAULT_MARGIN, *(bound if slower else 1 / bound for bound in bounds))
        summary += f". One of {size - 1:.0%} or more would have been seen"
    if overall.verdict in CHANGES:
        flag = "add" if slower else "leave out"
        summary += f". The case got {overall.verdict}; to find where, {flag} --invert"
    elif overall.suspicious and overall.verdict != Verdict.SAME:
        summary += ". It looks like a change, but the case is too noisy on this machine to prove it"
    return f"{summary}.", NO_ANSWER if slower and overall.alarming(margin) else NO_CHANGE


def sections(report: SearchReport) -> list[Section]:
    passed = [
        Item([Code(row.commit[:8]), f" {row.fault}: ", Prose(row.reason)])
        for row in report.stepped_over
    ]
    name, commands = quoted(report.case), []
    variable = f"TORCHRL_ASV_MEASURE={report.measure} " if report.measure else ""
    measure = f", by its measure `{report.measure}`" if report.measure else ""
    for row in report.culprits:
        ends = f"{row.after[:12]} {row.until[:12]}"
        if row.verdict == Verdict.BROKEN:
            commands.append(command(report, "asv continuous", f"{ends} -e -b {name}"))
        elif row.package != Package.TENSORDICT:
            explain = command(report, "torchrl-asv explain", f"{ends} -b {name}")
            commands.append(variable + explain)
    changes = [_item(report.measure, row) for row in report.culprits]
    listed = [
        Section("Case", [Item([Code(report.case), measure])]),
        Section(f"Changes ({len(changes)})", changes),
        Section(f"Commits that give no value ({len(passed)})", passed),
        Section("Next", commands=commands),
    ]
    return [section for section in listed if section.items or section.commands]


def _item(measure: Measure | None, row: Culprit) -> Item:
    details: list[Text] = []
    versions = [Code(row.tensordict[0]), " to ", Code(row.tensordict[1] or "")]
    if row.package == Package.TENSORDICT:
        details.append(["tensordict carries it, from ", *versions, "; no TorchRL commit does"])
    elif len(row.commits) > 1:
        details.append([f"It lies within {len(row.commits)} commits: {RANGES[row.kind]}"])
    details += [
        [Code(e.commit[:12]), " ", Code(e.subject), " by ", Code(e.author)]
        for e in row.log or row.tensordict_commits
    ]
    if more := len(row.commits) - len(row.log):
        details.append([f"and {more} more"])
    if row.package == Package.UNKNOWN:
        details.append(
            ["tensordict moves too, from ", *versions, "; a swap did not tell them apart"]
        )
    if row.verdict == Verdict.BROKEN:
        return Item(["Broken: the case ", Prose(row.reason)], details)
    line = joined([[wording.change(row)], figures(row), [Prose(row.reason)]], ": ")
    return Item(line, details + why(row.why, shares_of(measure)))
