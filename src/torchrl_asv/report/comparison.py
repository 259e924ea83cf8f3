"""What the report of a comparison says, and in which order."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from ..stats.rule import CHANGES, Verdict
from ..support.console import count, quoted
from .conclusion import REGRESSION
from .document import Code, Item, Section, Text, command_prefix, measurement, why
from .model import CaseResult, ComparisonReport, Report

T = TypeVar("T")
Rows = list[CaseResult]

LISTED_IN_GROUP = 3
PUBLISHED = re.compile(r"(nightly-)?\d[\w.]*")


def sections(report: Report, by_name: bool = False, expand: bool = False) -> list[Section]:
    if not isinstance(report, ComparisonReport):
        return []
    ordered = sorted(report.cases, key=lambda row: row.name if by_name else -_size(row))

    def having(verdict: Verdict) -> Rows:
        return [row for row in ordered if row.verdict == verdict]

    def measured(title: str, rows: Rows, folded: bool = False) -> Section:
        items = [Item(measurement(row.name, row)) for row in rows]
        return Section(f"{title} ({len(rows)})", items, folded=folded)

    def explained(title: str, rows: Rows) -> Section:
        items = [
            Item([Code(group[0].reason)], _shortened([[Code(row.name)] for row in group], expand))
            for group in _grouped(rows, lambda row: row.reason)
        ]
        return Section(f"{title} ({len(rows)})", items)

    undecided, broken = having(Verdict.UNDECIDED), having(Verdict.BROKEN)
    close_calls = [row for row in undecided if row.pairs]
    alarming = [row for row in close_calls if row.judgement.alarming(report.margin)]
    changes = {verdict: _by_cause(having(verdict)) for verdict in CHANGES}
    found = [
        explained("Broken: ran on base, not on head", broken),
        explained("Failed", having(Verdict.FAILED)),
        *(
            Section(f"{v.title()} ({len(having(v))})", [_change(g, expand) for g in groups])
            for v, groups in changes.items()
        ),
        measured("Undecided", [r for r in close_calls if not r.judgement.alarming(report.margin)]),
        explained("Flaky", [row for row in ordered if row.flaky]),
        measured(
            f"Same, within {100 * (report.margin - 1):.3g}%", having(Verdict.SAME), not expand
        ),
        explained("New: runs on head only", having(Verdict.NEW)),
        explained("Not measured", having(Verdict.SKIPPED) + [r for r in undecided if not r.pairs]),
    ]
    place = 3 if report.exit_status == REGRESSION else 0
    found.insert(place, measured("Undecided, and may be slower", alarming))
    leads = broken[:1] + [max(group, key=_size) for groups in changes.values() for group in groups]
    commands = _commands(report, leads[:LISTED_IN_GROUP], alarming + close_calls)
    return [s for s in (*found, Section("Next", commands=commands)) if s.items or s.commands]


def _size(row: CaseResult) -> float:
    return abs(math.log(row.ratio)) if row.ratio else math.inf


def _family(row: CaseResult) -> str:
    return row.name.partition("(")[0]


def _grouped(rows: Iterable[T], key: Callable[[T], object]) -> list[list[T]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def _by_cause(rows: Rows) -> list[Rows]:
    """The cases of one benchmark go together, and so do benchmarks with the same first suspect."""
    causes: dict[str, object] = {}
    for lead in (max(family, key=_size) for family in _grouped(rows, _family)):
        first = lead.why.functions[0] if lead.why and lead.why.functions else None
        causes[_family(lead)] = (first.file, first.function) if first else lead.name
    return _grouped(rows, lambda row: causes[_family(row)])


def _shortened(lines: list[Text], expand: bool) -> list[Text]:
    if expand or len(lines) <= LISTED_IN_GROUP + 1:
        return lines
    return [*lines[:LISTED_IN_GROUP], [f"and {len(lines) - LISTED_IN_GROUP} more"]]


def _change(group: Rows, expand: bool) -> Item:
    lead = max(group, key=_size)
    others, details = [row for row in group if row is not lead], why(lead.why)
    if expand or len(others) <= LISTED_IN_GROUP:
        details += [["also ", *measurement(row.name, row)] for row in others]
    else:
        ratios = [row.ratio for row in others if row.ratio]
        span = f", {min(ratios):.3f}x to {max(ratios):.3f}x" if ratios else ""
        families = Code(", ".join(sorted(set(map(_family, others)))))
        details.append([f"also {count(len(others), 'more case')}{span}, of ", families])
    return Item(measurement(lead.name, lead), details)


def _one_tensordict(report: ComparisonReport) -> str:
    """A search gives each commit its own, which can undo what the sides showed with one."""
    for side in (report.base, report.head):
        if side.borrows_tensordict and PUBLISHED.fullmatch(side.tensordict or ""):
            return f"TORCHRL_ASV_TENSORDICT={side.tensordict} "
    return ""


def _commands(report: ComparisonReport, leads: Rows, close_calls: Rows) -> list[str]:
    base, head, prefix = report.base.revision, report.head.revision, command_prefix(report)
    commands = []
    for row in leads:
        name = quoted(row.name)
        commands.append(f"asv continuous {base} {head} -e -b {name}")
        if row.verdict != Verdict.BROKEN:
            commands.append(f"torchrl-asv explain {base} {head} -b {name}")
        if "WORKTREE" not in (base, head):
            invert = "--invert " if row.verdict == Verdict.FASTER else ""
            commands.append(f"{_one_tensordict(report)}asv find {invert}{base}..{head} {name}")
    if close_calls:
        commands.append(
            f"asv continuous {base} {head} -a rounds=32 -b {quoted(close_calls[0].name)}"
        )
    return [prefix + command for command in commands]
