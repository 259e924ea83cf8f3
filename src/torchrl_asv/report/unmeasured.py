"""What a comparison's report says of the code and the cases that it has not timed."""

import json
from collections.abc import Iterator, Sequence

from ..stats.findings import FAILS, unanswered_edits
from ..support.console import count
from . import findings, measures, next_steps
from .document import Code, Item, Prose, Section, Text, edited, grouped
from .model import CaseResult, ComparisonReport
from .wording import are

# Of each list, a terminal shows so many lines: beside a fault, and otherwise.
BESIDE_FAULT, LISTED = 2, 10


def code(report: ComparisonReport, expand: bool) -> Iterator[Section]:
    reasons = {each.function: each.reason for each in report.untested}
    most = None if expand else BESIDE_FAULT if report.exit_status == FAILS else LISTED

    def listing(title: str, lines: Sequence[Text], number: int | None = None) -> Section:
        return Section(f"{title} ({number or len(lines)})", list(map(Item, lines)), most=most)

    def with_reason(function: str, *line: str) -> Text:
        return [*line, ": ", Prose(reasons[function])] if function in reasons else line

    left_open = sorted(unanswered_edits(findings.of_rows(report.chosen)))
    yield listing("Changed, and its cases are too close to call", [[Code(n)] for n in left_open])
    in_setup = [measures.set_up_only(report, name) for name in report.set_up_only]
    yield listing("Changed, and run only in setup", in_setup)
    lines = []
    for ranges in grouped(report.unexecuted or [], lambda each: each.function):
        function, numbers = ranges[0].function, (str(each).rpartition(":")[2] for each in ranges)
        where = Code(f"{ranges[0].file}:{', '.join(numbers)}")
        lines.append(with_reason(function, where, " in ", *edited([function])))
    number = sum(not each.measured for each in report.statements or ())
    yield listing("Changed statements that were not measured", lines, number)
    listed = {*report.set_up_only, *(each.function for each in report.statements or ())}
    others = dict.fromkeys([*(report.unreached or ()), *reasons])
    lines = [with_reason(name, Code(name)) for name in others if name not in listed]
    yield listing("Changed functions that were not measured, or only in part", lines)
    if packages := {each.package: list[str]() for each in report.untested if each.package}:
        yield Section(
            "For the tests that need a package, add this to asv.conf.json",
            commands=[f'"matrix": {json.dumps({"req": packages})}'],
        )


def spared(report: ComparisonReport, rows: Sequence[CaseResult], expand: bool) -> Iterator[Section]:
    """The cases that needed no timing, and those that were passed over."""

    def folded(number: int, what: str, items: list[Item], *commands: str) -> Section:
        title = f"{count(number, 'case')} {what}"
        return Section(title, items, list(commands), folded=not expand)

    if stood_for := [row for row in rows if row.stood_for_by]:
        items = [Item([Code(r.name), ", by ", Code(r.stood_for_by[0])]) for r in stood_for]
        yield folded(len(items), f"{are(len(items))} covered by the timed ones", items)
    if items := [Item([Code(r.name), ": ", Prose(r.cleared)]) for r in rows if r.cleared]:
        yield folded(len(items), "needed no timing", items)
    for compiles, why in ((False, "the timed ones spend more in the edit"), (True, "they compile")):
        if names := [case.name for case in report.left_out if case.compiles == compiles]:
            items = [Item([Code(name)]) for name in names]
            what = f"{are(len(names))} affected and not run, since {why}"
            yield folded(len(names), what, items, next_steps.again(report, names))
