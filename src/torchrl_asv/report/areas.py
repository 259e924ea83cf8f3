"""The figure of each area in a comparison, and their table."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..stats.areas import AreaFigure, figure_of, rest_of
from ..stats.rule import CHANGES, Judgement, Verdict
from ..support.console import count, size
from . import wording
from .document import Code, Item, Prose, Section
from .model import Area, CaseResult, ComparisonReport

# Any other name of an area is shown as code.
PLAIN_NAME = re.compile(r"[A-Za-z]+([ -][A-Za-z]+)*")
# An undecided figure near 1 is worded as such if its interval ends within this.
NEARLY_SAME = 1.1


def of_rows(members: Mapping[str, Sequence[str]], rows: Sequence[CaseResult]) -> list[Area]:
    """TorchRL's figure rests on the same cases as the whole, or there is none."""
    found = []
    for area, names in members.items():
        measured = [row for row in rows if row.name in names and row.ratio]
        whole = figure_of(area, (row.judgement for row in measured))
        own = figure_of(area, (row.torchrl.judgement for row in measured if row.torchrl))
        if own.cases < whole.cases:
            own = AreaFigure(area, 0)
        ratios = (whole.ratio, whole.low, whole.high, own.ratio, own.low, own.high)
        found.append(Area(area, list(names), whole.cases, *ratios))
    return found


def merged(parts: Sequence[ComparisonReport], rows: Sequence[CaseResult]) -> list[Area]:
    return of_rows({each.area: each.names for part in parts for each in part.areas}, rows)


def sections(report: ComparisonReport) -> Iterator[Section]:
    are_split = report.base.tensordict != report.head.tensordict
    yield table(report.areas, are_split)
    by_reason = defaultdict(list)
    for row in report.chosen if are_split else ():
        if row.torchrl and not row.torchrl.ratio:
            by_reason[row.torchrl.reason].append(row.name)
    items = []
    for reason, (first, *others) in by_reason.items():
        more = f" and {count(len(others), 'more case')}" if others else ""
        items.append(Item([Code(first), more], [[Prose(reason)]]))
    yield Section("Could not be measured with one tensordict", items)


def table(areas: Sequence[Area], are_split: bool) -> Section:
    """`are_split` says that the sides' tensordicts differ, so that each package has a share."""
    if not any(each.cases for each in areas):
        return Section("")
    has_shares = are_split and any(each.torchrl_ratio for each in areas)
    shares = ["From TorchRL", "From tensordict"] if has_shares else []
    cells = [["Area", "Change", "95% interval", *shares, "Cases"]]
    for each in areas:
        whole = AreaFigure(each.area, each.cases, each.ratio, each.low, each.high)
        own = AreaFigure(
            each.area, each.cases, each.torchrl_ratio, each.torchrl_low, each.torchrl_high
        )
        shares = [_change(own), _change(rest_of(whole, own))] if has_shares else []
        name = each.area if PLAIN_NAME.fullmatch(each.area) else Code(each.area)
        of_all = f" of {len(each.names)}" if each.cases < len(each.names) else ""
        interval = wording.interval(Judgement(whole.verdict, whole.ratio, whole.low, whole.high))
        cells.append([name, _change(whole), interval, *shares, f"{each.cases}{of_all}"])
    lines = _aligned([[*row[:3], row[-1]] for row in cells])
    if has_shares:  # beside the others, they would fit no terminal
        lines += ["", *_aligned([[row[0], *row[3:-1]] for row in cells])]
    items = [Item([Code(line)]) for line in lines]
    return Section("By area", items, table=[[[cell] for cell in row] for row in cells])


def _aligned(cells: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _change(figure: AreaFigure) -> str:
    if not figure.ratio:
        return "not measured"
    if figure.verdict in CHANGES:
        return size(figure.ratio)
    if figure.verdict == Verdict.SAME:
        return "same"
    if Judgement(figure.verdict, figure.ratio).large:
        return f"perhaps {size(figure.ratio)}"
    return "about the same" if (figure.high or math.inf) <= NEARLY_SAME else "unclear"
