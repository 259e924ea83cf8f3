"""What the report of a comparison says, and in which order."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ..stats.findings import FAILS, unanswered_edits
from ..stats.measures import Measure
from ..stats.rule import CHANGES, Verdict
from ..support.console import count
from . import areas, findings, measures, next_steps, wording
from .document import (
    Code,
    Item,
    Section,
    Text,
    edited,
    measurement,
    rate,
    ratio,
    table,
    values,
    why,
)
from .model import CaseResult, ComparisonReport, Report

T = TypeVar("T")
Rows = list[CaseResult]

LISTED_IN_GROUP, LISTED_FUNCTIONS = 3, 20
# With up to this many measured cases, the unchanged ones are shown with the others.
ONE_TABLE = 12
CPU_TIMES = {Measure.CPU: "CPU time", Measure.DRIVER_CPU: "in the main process"}


def sections(report: Report, by_name: bool = False, expand: bool = False) -> list[Section]:
    if not isinstance(report, ComparisonReport):
        return []
    ordered = sorted(report.chosen, key=lambda row: row.name if by_name else -_size(row))

    def having(verdict: Verdict) -> Rows:
        return [row for row in ordered if row.verdict == verdict]

    def measured(title: str, rows: Rows, folded: bool = False) -> Section:
        items = [Item(measurement(row.name, row), _origin(row) + _bounds(row)) for row in rows]
        cells = table(rows) if rows and not few and folded else []
        return Section(
            f"{title} ({len(rows)})",
            items,
            table=cells,
            folded=folded,
            tabled=not cells and few and (rows is same or rows is not_slower),
        )

    def explained(title: str, rows: Rows) -> Section:
        items = [
            Item([Code(group[0].reason)], _shortened([[Code(row.name)] for row in group], expand))
            for group in _grouped(rows, lambda row: row.reason)
        ]
        return Section(f"{title} ({len(rows)})", items)

    def functions(title: str, names: list[str]) -> Section:
        lines = _shortened([[Code(name)] for name in names], expand, LISTED_FUNCTIONS)
        return Section(f"{title} ({len(names)})", [Item(line) for line in lines])

    undecided = [row for row in having(Verdict.UNDECIDED) if not row.not_slower]
    not_slower = [r for r in ordered if r.not_slower and not r.costlier]
    broken = having(Verdict.BROKEN)
    skipped = [row for row in having(Verdict.SKIPPED) if not (row.stood_for_by or row.cleared)]
    cleared = [row for row in ordered if row.cleared]
    new = [row for row in report.chosen if row.verdict == Verdict.NEW]
    close_calls = [row for row in undecided if row.pairs]
    alarming = [row for row in close_calls if row.judgement.alarming(report.margin)]
    changed = [row for verdict in CHANGES for row in having(verdict)]
    accepted = [row for row in changed if row.accepted]
    unaccepted = [row for row in changed if not row.accepted]
    changes = {
        wording.verdict(rows[0]): _by_cause(rows) for rows in _grouped(unaccepted, wording.verdict)
    }
    same = [row for row in having(Verdict.SAME) if not row.costlier]
    costlier, maybe_costlier, accepted_costs = measures.sections(ordered)
    in_setup = [measures.set_up_only(report, name) for name in report.set_up_only]
    listed = {*report.set_up_only, *(lines.function for lines in report.unexecuted or ())}
    listed |= {each.function for each in report.statements or () if each.measured}
    unreached = [name for name in report.unreached or [] if name not in listed]
    left_open = unanswered_edits(findings.of_rows(ordered))
    few = sum(bool(row.pairs) for row in ordered) <= ONE_TABLE
    unchanged = not_slower + same if few else []
    tabled = [row for row in changed + close_calls + unchanged if row.base is not None]
    found = [
        explained("Broken: ran on base, not on head", broken),
        explained("Failed", having(Verdict.FAILED)),
        costlier,
        *(
            Section(
                f"{word.capitalize()} ({sum(map(len, groups))})",
                [_change(g, expand) for g in groups],
            )
            for word, groups in changes.items()
        ),
        Section(f"Accepted ({len(accepted)})", [_change([row], expand) for row in accepted]),
        accepted_costs,
        measures.gains(ordered),
        maybe_costlier,
        _new([row for row in new if row.head is not None]),
        measured("Undecided", [r for r in close_calls if not r.judgement.alarming(report.margin)]),
        functions("Changed, and left open by its cases", sorted(left_open)),
        Section(
            f"Changed, and run only in setup ({len(in_setup)})",
            [Item(line) for line in _shortened(in_setup, expand, LISTED_FUNCTIONS)],
        ),
        _unexecuted(report, expand),
        functions("Changed, and run by no case", unreached),
        explained("Flaky", [row for row in ordered if row.flaky]),
        measured(
            f"Same, within {100 * (report.margin - 1):.3g}%",
            same,
            not (expand or (few and report.changed)),
        ),
        measured(
            "Not slower", not_slower, not (expand or few or any(r.reason for r in not_slower))
        ),
        _stood_for(ordered, expand),
        explained("Cleared without timing", cleared),
        explained("New: runs on head only", [row for row in new if row.head is None]),
        explained("Not measured", skipped + [row for row in undecided if not row.pairs]),
        *_left_out(report),
    ]
    worse = {wording.verdict(row) for row in having(Verdict.SLOWER) if not row.accepted}
    found.insert(0, Section("Results", table=table(tabled) if tabled else []))
    place = 4 + len(worse) if report.exit_status == FAILS else 0
    found.insert(place, measured("Undecided, and may be slower", alarming))
    leads = broken[:1] + [max(group, key=_size) for groups in changes.values() for group in groups]
    unmeasured = [row for row in undecided if not (row.pairs or report.quick)]
    commands = next_steps.commands(report, leads, alarming + close_calls + unmeasured)
    found += [Section("Next", commands=commands), *next_steps.starter(report)]
    found[:0] = areas.sections(report)
    return [section for section in found if section.items or section.commands or section.table]


def _unexecuted(report: ComparisonReport, expand: bool) -> Section:
    lines: list[Text] = []
    for ranges in _grouped(report.unexecuted or [], lambda each: each.function):
        numbers = ", ".join(str(each).rpartition(":")[2] for each in ranges)
        lines.append([Code(f"{ranges[0].file}:{numbers}"), " in ", *edited([ranges[0].function])])
    number = sum(not each.measured for each in report.statements or ())
    items = [Item(line) for line in _shortened(lines, expand, LISTED_FUNCTIONS)]
    return Section(f"Changed statements that no case executed ({number})", items)


def _origin(row: CaseResult) -> list[Text]:
    return [["brought in by ", *edited(row.because)]] if row.because else []


def _bounds(row: CaseResult) -> list[Text]:
    """What is known of an undecided case all the same. With workers, CPU time is steadier."""
    if not (row.unknown and (high := row.judgement.as_cost().high)):
        return []
    facts = [f"its interval rules out a slowdown over {max(0, math.ceil(100 * (high - 1)))}%"]
    for measure, words in CPU_TIMES.items() if Measure.DRIVER_CPU in row.measures else ():
        if (result := row.measures.get(measure)) and result.ratio:
            facts.append(f"{words} {ratio(result).strip()}")
    return [["; ".join(facts)]]


def _stood_for(rows: Rows, expand: bool) -> Section:
    groups = _grouped((r for r in rows if r.stood_for_by), lambda row: tuple(row.stood_for_by))
    items = []
    for group in groups:
        families = _grouped(group, _family)
        others: list[Text] = [[f"for {len(f)} of ", Code(_family(f[0]))] for f in families]
        items.append(Item([Code(", ".join(group[0].stood_for_by))], _shortened(others, expand)))
    title = "Stood for by cases that execute the same changed statements"
    return Section(f"{title} ({sum(map(len, groups))})", items)


def _left_out(report: ComparisonReport) -> Iterator[Section]:
    for compiles, title in (
        (False, "the chosen cases spend more of their time in your edit"),
        (True, "they compile"),
    ):
        if names := [case.name for case in report.left_out if case.compiles == compiles]:
            families = dict.fromkeys(name.partition("(")[0] for name in names)
            commands = [next_steps.again(report, names if len(names) <= ONE_TABLE else families)]
            yield Section(
                f"Affected and not run, since {title} ({len(names)})",
                commands=commands,
                folded=len(families) > ONE_TABLE,
            )


def _new(rows: Rows) -> Section:
    """Those that have a value on head."""
    cells: list[list[Text]] = [[["Case"], ["On head"]]]
    items = []
    for row in rows:
        value = [*values(row.unit, row.head), *([", ", *rate(row)] if row.rate else [])]
        cells.append([[Code(row.name)], value])
        items.append(Item([*value, " ", Code(row.name)]))
    return Section(f"New, and timed on head ({len(rows)})", items, table=cells if rows else [])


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


def _shortened(lines: list[Text], expand: bool, most: int = LISTED_IN_GROUP) -> list[Text]:
    if expand or len(lines) <= most + 1:
        return lines
    return [*lines[:most], [f"and {len(lines) - most} more"]]


def _change(group: Rows, expand: bool) -> Item:
    lead = max(group, key=_size)
    others = [row for row in group if row is not lead]
    details = _origin(lead) + why(lead.why)
    for text in dict.fromkeys(row.acceptance for row in group if row.acceptance):
        details.append(["accepted " if lead.accepted else "beyond what is accepted, ", Code(text)])
    if expand or len(others) <= LISTED_IN_GROUP:
        details += [["also ", *measurement(row.name, row)] for row in others]
    else:
        ratios = [row.ratio for row in others if row.ratio]
        span = f", {min(ratios):.3f}x to {max(ratios):.3f}x" if ratios else ""
        families = Code(", ".join(sorted(set(map(_family, others)))))
        details.append([f"also {count(len(others), 'more case')}{span}, of ", families])
    return Item(measurement(lead.name, lead), details)
