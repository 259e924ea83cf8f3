"""The table of a comparison's Markdown: a row for each case, and for each measure that moved."""

from collections.abc import Sequence

from ..stats.measures import Measure
from . import cases, measures, wording
from .document import Code, Prose, Text, joined, values
from .model import CaseResult, Change, MeasureResult

TITLES = ("Case", "Before", "After", "Change", "95% interval", "Remarks")


def of(rows: Sequence[CaseResult], costs: Sequence[measures.Found] = ()) -> list[list[Text]]:
    """The measures come first. A column that is empty throughout is left out."""
    lines = [_of_measure(*found) for found in costs]
    lines += [
        _cells([Code(row.name)], row, cases.label(row), joined(cases.remarks(row))) for row in rows
    ]
    used = [place for place in range(len(TITLES)) if any(any(line[place]) for line in lines)]
    heading: list[Text] = [[title] for title in TITLES]
    return [[line[place] for place in used] for line in (heading, *lines)] if lines else []


def _of_measure(row: CaseResult, measure: Measure, result: MeasureResult) -> list[Text]:
    label = wording.change(result) + (", accepted" if result.accepted else "")
    remarks = joined([measures.statement(row, measure, result), [Prose(result.reason)]])
    return _cells([f"`{measure}` of ", Code(row.name)], result, label, remarks)


def _cells(name: Text, row: Change, label: str, remarks: Text) -> list[Text]:
    old, new = ([] if value is None else values(row.unit, value) for value in (row.base, row.head))
    return [name, old, new, [label], [wording.interval(row)], remarks]
