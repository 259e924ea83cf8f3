"""What a report says and in which order, apart from how a terminal or Markdown shows it."""

import math
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from asv.util import human_value

from ..builds.index import Published
from ..support.console import count, duration
from .conclusion import Report

Row = dict[str, Any]

LISTED_IN_GROUP = 3


class Code(str):
    """Text that comes from users or their code: a name, a path, an error."""


Line = Sequence[str]


@dataclass
class Item:
    line: Line
    details: list[Line] = field(default_factory=list)


@dataclass
class Section:
    title: str
    items: list[Item] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    # A folded section shows its items only on request.
    folded: bool = False


def heading(report: Report) -> list[Line]:
    """What was compared, for under the summary."""
    lines: list[Line] = []
    for name in ("base", "head"):
        if side := report.get(name):
            tensordict = [", tensordict ", Code(side["tensordict"])] if side["tensordict"] else []
            lines.append([f"{name.title()}: ", Code(side["label"]), *tensordict])
    if "torch" in report:
        facts = f"{report['repository']}, torch {report['torch']} on {report['device']}"
        lines.append(
            [
                "Measured in ",
                duration(report["seconds"]),
                ": ",
                Code(f"{facts}, {report['machine']}"),
            ]
        )
    if shard := report.get("shard"):
        part = f"shard {shard['number']} of {len(shard['plan'])}"
        lines.append([f"This is {part} only. `torchrl-asv merge` gives the run's verdict."])
    return lines + [["Note: ", Code(note)] for note in report.get("notes", [])]


def sections(report: Report, by_name: bool = False, expand: bool = False) -> list[Section]:
    def having(verdict: str) -> list[Row]:
        rows = [row for row in report["cases"] if row["verdict"] == verdict]
        return sorted(
            rows, key=(lambda row: row["name"]) if by_name else _size, reverse=not by_name
        )

    def measured(title: str, rows: list[Row], folded: bool) -> Section:
        items = [Item(measurement(row)) for row in rows]
        return Section(f"{title} ({len(rows)})", items, folded=folded)

    def explained(title: str, rows: list[Row]) -> Section:
        return Section(f"{title} ({len(rows)})", _by_reason(rows, expand))

    undecided = having("undecided")
    changes = {verdict: _by_cause(having(verdict)) for verdict in ("slower", "faster")}
    found = [
        explained("Broken: ran on base, not on head", having("broken")),
        explained("Failed", having("failed")),
        *(
            Section(
                f"{verdict.title()} ({len(having(verdict))})", [_change(g, expand) for g in groups]
            )
            for verdict, groups in changes.items()
        ),
        measured("Undecided", [row for row in undecided if row["pairs"]], False),
        measured(f"Same, within {report.get('margin', 1) - 1:.0%}", having("same"), not expand),
        explained("New: runs on head only", having("new")),
        explained("Not measured", having("skipped") + [r for r in undecided if not r["pairs"]]),
    ]
    leads = having("broken")[:1] + [max(g, key=_size) for gs in changes.values() for g in gs]
    close_calls = [row for row in undecided if row["pairs"]]
    found.append(Section("Next", commands=_commands(report, leads[:LISTED_IN_GROUP], close_calls)))
    return [section for section in found if section.items or section.commands]


def _size(row: Row) -> float:
    return abs(math.log(row["ratio"])) if row["ratio"] else math.inf


def _grouped(rows: Iterable[Any], key: Callable[[Any], object]) -> list[list[Any]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def _by_reason(rows: list[Row], expand: bool) -> list[Item]:
    return [
        Item([Code(group[0]["reason"])], _shortened([[Code(row["name"])] for row in group], expand))
        for group in _grouped(rows, lambda row: row["reason"])
    ]


def _by_cause(rows: list[Row]) -> list[list[Row]]:
    """The cases of one benchmark go together, and so do benchmarks with the same first suspect."""

    def cause(family: list[Row]) -> object:
        lead = max(family, key=_size)
        functions = lead["why"]["functions"] if lead["why"] else []
        return (functions[0]["file"], functions[0]["function"]) if functions else lead["name"]

    families = _grouped(rows, lambda row: row["name"].partition("(")[0])
    groups = [
        {row["name"] for family in group for row in family} for group in _grouped(families, cause)
    ]
    return [[row for row in rows if row["name"] in names] for names in groups]


def _shortened(lines: list[Line], expand: bool) -> list[Line]:
    if expand or len(lines) <= LISTED_IN_GROUP + 1:
        return lines
    return [*lines[:LISTED_IN_GROUP], [f"and {len(lines) - LISTED_IN_GROUP} more"]]


def _change(group: list[Row], expand: bool) -> Item:
    lead = max(group, key=_size)
    others = [row for row in group if row is not lead]
    details = why(lead["why"]) if lead["why"] else []
    if expand or len(others) <= LISTED_IN_GROUP:
        details += [["also ", *measurement(row)] for row in others]
    else:
        ratios = [row["ratio"] for row in others if row["ratio"]]
        span = f", {min(ratios):.3f}x to {max(ratios):.3f}x" if ratios else ""
        families = sorted({row["name"].partition("(")[0] for row in others})
        details.append(
            [f"also {count(len(others), 'more case')}{span}, of ", Code(", ".join(families))]
        )
    return Item(measurement(lead), details)


def measurement(row: Row) -> Line:
    ratio = f"{row['ratio']:.3f}x " if row["ratio"] else ""
    interval = f"({row['low']:.3f} to {row['high']:.3f}) " if row["low"] else ""
    values = " to ".join(human_value(row[side], row["unit"]) for side in ("base", "head"))
    reason = [": ", Code(row["reason"])] if row["reason"] else []
    return [f"{ratio}{interval}", Code(row["name"]), f", {values}", *reason]


def why(profile: Row) -> list[Line]:
    totals = counts(profile["python_calls"], profile["tensor_operations"])
    limit = "; its worker processes are not profiled" if profile["main_process_only"] else ""
    return [*map(suspect_line, profile["functions"]), [totals + limit]]


def counts(python_calls: Sequence[float], tensor_operations: Sequence[int] | None) -> str:
    tensors = f"; tensor operations {_from_to(*tensor_operations)}" if tensor_operations else ""
    return f"Python calls {_from_to(*python_calls)}{tensors}"


def suspect_line(suspect: Row) -> Line:
    facts = [suspect["code"]] if suspect["code"] else []
    if suspect["base_calls"] != suspect["head_calls"]:
        facts.append(f"calls {_from_to(suspect['base_calls'], suspect['head_calls'])}")
    around = [", around ", Code(suspect["around"])] if suspect["around"] else []
    where = Code(f"{suspect['file']}:{suspect['line']}")
    notes = "".join(f", {fact}" for fact in facts)
    return [
        f"{suspect['share']:+.1%} in ",
        Code(suspect["function"]),
        " at ",
        where,
        notes,
        *around,
    ]


def _from_to(base: float, head: float) -> str:
    old, new = (f"{round(number, 2):,.10g}" for number in (base, head))
    return f"{old} on both sides" if base == head else f"{old} to {new}"


def quoted(word: str) -> str:
    """For a shell. Case names are full of single quotes, so double ones read better where safe."""
    return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)


def command_prefix(report: Report) -> str:
    return "".join(f"{name}={quoted(value)} " for name, value in report["variables"].items())


def _one_tensordict(report: Report) -> str:
    """A search gives each commit its own, which can undo what the sides showed with one."""
    for side in (report["base"], report["head"]):
        wheel = Published.parse("tensordict", side["tensordict"] or "")
        if wheel and side.get("borrows_tensordict"):
            return f"TORCHRL_ASV_TENSORDICT={quoted(str(wheel))} "
    return ""


def _commands(report: Report, leads: list[Row], close_calls: list[Row]) -> list[str]:
    if not (leads or close_calls):
        return []
    base, head = report["base"]["revision"], report["head"]["revision"]
    prefix = command_prefix(report)
    commands = []
    for row in leads:
        name = quoted(row["name"])
        commands.append(f"{prefix}asv continuous {base} {head} -e -b {name}")
        if row["verdict"] != "broken":
            commands.append(f"{prefix}torchrl-asv explain {base} {head} -b {name}")
        if "WORKTREE" not in (base, head):
            invert = "--invert " if row["verdict"] == "faster" else ""
            search = f"asv find {invert}{base}..{head} {name}"
            commands.append(f"{prefix}{_one_tensordict(report)}{search}")
    if close_calls:
        name = quoted(close_calls[0]["name"])
        commands.append(f"{prefix}asv continuous {base} {head} -a rounds=32 -b {name}")
    return commands
