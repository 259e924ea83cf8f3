"""The report of `torchrl-asv versus`: a headline, and one table that is made to paste."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..stats.findings import PASSES, Finding, exit_status
from ..stats.rule import CHANGES, DEFAULT_MARGIN, Verdict
from . import cases, document, findings, wording
from .document import Code, Item, Prose, Section, Text, joined
from .headline import doubt, gain_with_other_results, other_results, short
from .model import Report, VersusReport, VersusRow, replace
from .render import marked

Columns = list[tuple[Text, Callable[[VersusRow], Text]]]


def concluded(report: VersusReport) -> VersusReport:
    rows = report.rows
    found = list(findings.of_rows(rows))
    if report.interrupted or not any(row.pairs for row in rows):
        found.append(Finding())
    if (status := exit_status(found)) == PASSES:
        text = _largest_difference(report)
    else:
        cause = "it was interrupted" if report.interrupted else doubt(rows, DEFAULT_MARGIN)
        text = joined([[f"No answer, because {cause}"], gain_with_other_results(rows)])
    words = Counter(wording.verdict(row) for v in Verdict for row in rows if row.verdict == v)
    counts = ", ".join(f"{number} {word}" for word, number in words.items())
    tally = f" (of {len(rows)} comparisons: {counts})" if len(rows) > 1 else ""
    return replace(report, summary=f"{marked(text)}{tally}.", exit_status=status)


def _largest_difference(report: VersusReport) -> Text:
    if not (changed := [row for row in report.rows if row.verdict in CHANGES]):
        if all(row.verdict == Verdict.SAME for row in report.rows):
            return [f"Every variant is within {DEFAULT_MARGIN - 1:.0%} of its baseline"]
        return ["No variant is shown to be slower or faster than its baseline"]
    lead = max(changed, key=lambda row: (cases.is_doubtful_gain(row), cases.extent(row)))
    baseline = Code(f"{report.over}={lead.baseline_value}")
    text = [short(lead.name), f" {wording.predicate(lead)} than with ", baseline]
    return [*text, *(other_results(lead) if cases.is_doubtful_gain(lead) else [])]


def sections(report: Report) -> list[Section]:
    if not isinstance(report, VersusReport):
        return []
    columns = [*_naming(report), *_values(report), *_findings(report.rows)]
    table = [[title for title, _ in columns]]
    table += [[cell(row) for _, cell in columns] for row in report.rows]
    remarks = [Item([Code(row.name), ": ", Prose(row.reason)]) for row in report.rows if row.reason]
    differing = (row for row in report.rows if row.results == "differ")
    remarks += [Item([Code(row.name), *other_results(row, ": ")]) for row in differing]
    if any(map(_does_other_work, report.rows)):
        remarks.append(Item(["The variants handle different amounts. A ratio is of one call."]))
    return [Section("", table=table), *([Section("", remarks)] if remarks else [])]


def _naming(report: VersusReport) -> Columns:
    """What tells the rows apart."""
    rows = report.rows
    columns: Columns = []
    if len({row.benchmark for row in rows}) > 1:
        columns.append((["Benchmark"], lambda row: [Code(row.benchmark)]))
    names = dict.fromkeys(name for row in rows for name in row.parameters if name != report.over)
    return columns + [_parameter(name) for name in names]


def _parameter(name: str) -> tuple[Text, Callable[[VersusRow], Text]]:
    return [Code(name)], lambda row: [Code(row.parameters[name])] if name in row.parameters else []


def _values(report: VersusReport) -> Columns:
    """A side's value of the parameter is a column's title, where all rows share it."""
    over = report.over
    baselines = {row.baseline_value for row in report.rows}
    variants = {row.parameters[over] for row in report.rows}
    columns: Columns = []
    if len(baselines) > 1:
        columns.append((["Baseline"], lambda row: [Code(row.baseline_value)]))
    title = ["Its value"] if len(baselines) > 1 else [Code(f"{over}={min(baselines)}")]
    columns.append((title, lambda row: _value(row.base, row.unit)))
    if len(variants) > 1:
        columns.append(_parameter(over))
    title = ["Its value"] if len(variants) > 1 else [Code(f"{over}={min(variants)}")]
    columns.append((title, lambda row: _value(row.head, row.unit)))
    return columns


def _findings(rows: Sequence[VersusRow]) -> Columns:
    columns: Columns = [
        (["Change"], lambda row: [wording.change(row)]),
        (["95% interval"], lambda row: [wording.interval(row)]),
    ]
    if any(row.rate for row in rows):
        columns.append((["Rate"], document.rate))
    if any(map(_measures, rows)):
        columns.append((["Other costs"], _measures))
    return columns


def _measures(row: VersusRow) -> Text:
    parts = []
    for measure, result in row.measures.items():
        differs = result.verdict in CHANGES and not result.follows_time
        # A process's peak is mostly its imports, so this is what such a benchmark is asking for.
        asked_for = measure == "memory" and ".peakmem_" in f".{row.benchmark}"
        if differs or result.may_be_worse or asked_for:
            old, new = (wording.amount(value, result.unit) for value in (result.base, result.head))
            parts.append(f"{measure} {old} to {new}{'' if differs else f' ({result.verdict})'}")
    return ["; ".join(parts)] if parts else []


def _value(value: float | None, unit: str) -> Text:
    return [] if value is None else document.values(unit, value)


def _does_other_work(row: VersusRow) -> bool:
    if not (row.rate and row.rate.base and row.ratio):
        return False
    return abs(row.rate.head * row.ratio / row.rate.base - 1) > 1e-6
