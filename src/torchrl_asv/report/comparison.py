"""What the report of a comparison says, and in which order.

A terminal lists each case with its figures and causes. Markdown has the figures in one table, and
the causes under it.
"""

import dataclasses
from collections.abc import Iterator, Sequence

from ..stats.findings import FAILS, PASSES, State
from ..stats.rule import CHANGES, Verdict
from ..support.console import count
from . import areas, cases, measures, next_steps, table, unmeasured, wording
from .cases import extent, family
from .document import Code, Item, Prose, Section, Text, figures, grouped, joined, values
from .model import CaseResult, ComparisonReport, Report
from .wording import are

Rows = list[CaseResult]

LISTED_IN_GROUP, SUSPECTS_IN_TERMINAL = 3, 2
# With up to this many measured cases, the unchanged ones are shown with the others.
ONE_TABLE = 12


def sections(report: Report, by_name: bool = False, expand: bool = False) -> list[Section]:
    if not isinstance(report, ComparisonReport):
        return []
    rows = sorted(report.chosen, key=lambda row: row.name if by_name else -extent(row))

    def having(*verdicts: Verdict) -> Rows:
        return [row for verdict in verdicts for row in rows if row.verdict == verdict]

    undecided = [row for row in having(Verdict.UNDECIDED) if row.unknown]
    close_calls = [row for row in undecided if row.pairs]
    alarming = [row for row in close_calls if row.judgement.alarming(report.margin)]
    close_calls = [row for row in close_calls if row not in alarming]
    unfinished = [row for row in undecided if not row.pairs]
    unchanged = [row for row in having(Verdict.SAME, Verdict.UNDECIDED) if not row.unknown]
    changed = having(*CHANGES)
    changes = {_title(alike[0]): _by_cause(alike) for alike in grouped(changed, _title)}
    groups = [group for alike in changes.values() for group in alike]
    new = [row for row in report.chosen if row.verdict == Verdict.NEW]
    timed_on_head = [row for row in new if row.head is not None]
    skipped = [row for row in having(Verdict.SKIPPED) if not (row.stood_for_by or row.cleared)]
    costs = measures.changed(rows)
    few = sum(bool(row.pairs) for row in rows) <= ONE_TABLE
    tabled = changed + alarming + close_calls + (unchanged if few else []) + timed_on_head
    fails = report.exit_status == FAILS
    leads = [max(group, key=extent) for group in groups]
    leads = having(Verdict.BROKEN)[:1] + [row for row in leads if _needs_a_look(row)]
    doubts = [_listed("Undecided, and may be slower", alarming)]
    first = [
        *areas.sections(report),
        Section("By case" if report.areas else "", table=table.of(tabled, costs)),
        *([] if fails else doubts),
        _by_reason("Broken: ran on base, not on head", having(Verdict.BROKEN), expand),
        _by_reason("Failed", having(Verdict.FAILED), expand),
        Section("Why", _causes(groups, costs, rows), only="markdown"),
        *_costs([each for each in costs if each[2].fails], rows, expand),
    ]
    further: list[Section] = []
    for title, alike in changes.items():
        is_fault = any(row.finding == State.WORSE for group in alike for row in group)
        (first if is_fault else further).append(_changes(title, alike, expand))
    further += [
        *_costs([each for each in costs if not each[2].fails], rows, expand),
        *(doubts if fails else []),
        _other_results(rows, expand),
        _listed("New, and timed on head", timed_on_head),
        _listed("Undecided", close_calls),
        *unmeasured.code(report, expand),
        _by_reason("Flaky", [row for row in rows if row.flaky], expand),
        _by_reason("New: runs on head only", [row for row in new if row.head is None], expand),
        _by_reason("Not timed", skipped + ([] if fails else unfinished), expand),
        *_unchanged(report, unchanged, few, expand),
    ]
    if fails and _count_faults(rows, groups) == 1 and not (expand or report.areas):
        first = [dataclasses.replace(section, role="fault") for section in first]
        further = [dataclasses.replace(section, role="aside") for section in further]
    found = [
        *first,
        *further,
        next_steps.section(
            report, leads, alarming + close_calls + ([] if report.quick or fails else unfinished)
        ),
        *next_steps.starter(report),
        dataclasses.replace(
            _by_reason("", unfinished if fails else [], expand),
            title=f"{count(len(unfinished), 'case')} got no answer",
            folded=not expand,
        ),
        *unmeasured.spared(report, rows, expand),
    ]
    return [section for section in found if section.items or section.commands or section.table]


def _count_faults(rows: Rows, groups: Sequence[Rows]) -> int:
    """Cases with one cause count once, and so do a case's time and its other costs."""
    worse = [group for group in groups if any(row.finding == State.WORSE for row in group)]
    others = {row.name for row, *_ in measures.unaccepted(rows)}
    others |= {row.name for row in rows if row.verdict == Verdict.BROKEN}
    return len(worse) + len(others.difference(row.name for group in worse for row in group))


def _needs_a_look(row: CaseResult) -> bool:
    return row.finding in (State.WORSE, State.BETTER)


def _title(row: CaseResult) -> str:
    if row.accepted:
        return "Accepted"
    if row.verdict == Verdict.SLOWER and wording.is_within(row):
        return "Slower in a test, by too little to fail"
    return wording.verdict(row).capitalize()


def _item(row: CaseResult) -> Item:
    details = [line for line in (figures(row), *cases.remarks(row)) if line]
    return Item([f"{cases.label(row)}: ", Code(row.name)], details)


def _listed(title: str, rows: Rows) -> Section:
    return Section(f"{title} ({len(rows)})", list(map(_item, rows)), only="terminal")


def _unchanged(report: ComparisonReport, rows: Rows, few: bool, expand: bool) -> Iterator[Section]:
    """A terminal lists them where they are few, and the answer."""
    items = [
        Item([f"{cases.label(r)}: ", Code(r.name), ", ", *values(r.unit, r.base, r.head)])
        for r in rows
    ]
    for item, row in zip(items, rows, strict=True):
        item.details = list(cases.remarks(row)) if row.in_function or row.reason else []
    shown = expand or (few and report.exit_status == PASSES)
    title = f"{count(len(rows), 'case')} {are(len(rows))} within the limit"
    yield Section(title, items, only="terminal", folded=not shown)
    if not few:
        yield Section(title, table=table.of(rows), only="markdown", folded=True)


def _changes(title: str, groups: Sequence[Rows], expand: bool) -> Section:
    items = []
    for group in groups:
        lead = max(group, key=extent)
        items.append(item := _item(lead))
        item.details += _explanation(group, None if expand else SUSPECTS_IN_TERMINAL)
        others = [row for row in group if row is not lead]
        if expand or len(others) <= LISTED_IN_GROUP:
            item.details += [joined([["also ", *_item(r).line], figures(r)], ", ") for r in others]
        else:
            least = wording.change(min(others, key=extent))
            families = Code(", ".join(sorted(set(map(family, others)))))
            more = count(len(others), "more case")
            item.details.append([f"also {more}, at least {least}, of ", families])
    return Section(f"{title} ({sum(map(len, groups))})", items, only="terminal")


def _explanation(group: Rows, most_suspects: int | None) -> list[Text]:
    lead = max(group, key=extent)
    lines = cases.causes(lead, lead.why, most_suspects)
    for row, *_ in grouped(group, lambda row: row.acceptance):
        lines += cases.acceptance(row, row.accepted)
    return lines


def _costs(costs: Sequence[measures.Found], rows: Rows, expand: bool) -> Iterator[Section]:
    def title(found: measures.Found) -> str:
        if (result := found[2]).worse:
            return "Accepted costs" if result.accepted else "Costs more"
        return "Costs less" if result.better else "Undecided, and may cost more"

    for alike in grouped(costs, title):
        items = []
        for found in alike:
            row, measure, result = found
            numbers = joined([figures(result), [Prose(result.reason)]])
            details = measures.details(found, rows, None if expand else SUSPECTS_IN_TERMINAL)
            line = [*measures.statement(*found), ": ", Code(row.name)]
            items.append(Item(line, [[f"`{measure}`: ", *numbers], *details]))
        yield Section(f"{title(alike[0])} ({len(alike)})", items, only="terminal")


def _causes(groups: Sequence[Rows], costs: Sequence[measures.Found], rows: Rows) -> list[Item]:
    items = [
        Item([f"`{found[1]}` of ", Code(found[0].name)], measures.details(found, rows, None))
        for found in costs
    ]
    for group in groups:
        others = f" and {count(len(group) - 1, 'more case')}" if group[1:] else ""
        items.append(Item([Code(max(group, key=extent).name), others], _explanation(group, None)))
    return [item for item in items if item.details]


def _other_results(rows: Rows, expand: bool) -> Section:
    items = [
        Item([Code(row.name), ": ", Prose(row.results_reason)])
        for row in rows
        if row.results == "differ" and row.verdict not in CHANGES  # those have it as a remark
    ]
    title = f"Results differ from base, which does not fail the check ({len(items)})"
    return Section(title, items, most=None if expand else LISTED_IN_GROUP)


def _by_reason(title: str, rows: Rows, expand: bool) -> Section:
    items = []
    for group in grouped(rows, lambda row: row.reason):
        names: list[Text] = [[Code(row.name)] for row in group]
        if not expand and len(names) > LISTED_IN_GROUP + 1:
            names[LISTED_IN_GROUP:] = [[f"and {len(names) - LISTED_IN_GROUP} more"]]
        items.append(Item([Prose(group[0].reason)], names))
    return Section(f"{title} ({len(rows)})", items)


def _by_cause(rows: Rows) -> list[Rows]:
    """The cases of one benchmark go together, and so do benchmarks with the same first suspect."""
    causes: dict[str, object] = {}
    for lead in (max(alike, key=extent) for alike in grouped(rows, family)):
        first = lead.why.functions[0] if lead.why and lead.why.functions else None
        causes[family(lead)] = (first.file, first.function) if first else lead.name
    return grouped(rows, lambda row: causes[family(row)])
