"""The plot of `torchrl-asv versus`: each variant's value over a parameter that is a number."""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from .model import VersusReport, VersusRow
from .portable import without_folders
from .render import plain

COLUMNS = 3
# An axis whose values span this factor is logarithmic.
WIDE = 8
# For each variant and each place on the axis: the values, with the ends of their intervals.
Lines = dict[str, dict[float, list[tuple[float, float, float]]]]


def draw(report: VersusReport, path: Path) -> bool:
    """A panel for each combination of the other parameters. Returns whether there was a plot."""
    rows = [row for row in report.rows if row.base is not None and row.head is not None]
    if not (axis := _axis(rows, report.over)):
        return False
    import matplotlib  # slow, and no other command needs it
    from matplotlib.figure import Figure

    panels = defaultdict(list)
    for row in (row for row in rows if axis in row.parameters):
        others = [f"{n}={v}" for n, v in row.parameters.items() if n not in (axis, report.over)]
        panels[row.benchmark, ", ".join(others)].append(row)
    columns, lines = min(len(panels), COLUMNS), math.ceil(len(panels) / COLUMNS)
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(5.5 * columns, 4 * lines), layout="constrained")
        for place, (titles, group) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(lines, columns, place)
            title = "\n".join(without_folders(plain([text])) for text in titles if text)
            axes.set_title(title, fontsize="medium", wrap=True)
            axes.set_xlabel(plain([axis]))
            _draw_panel(axes, _lines(group, axis, report.over), group[0].unit)
        figure.savefig(path, dpi=120)
    return True


def _axis(rows: Sequence[VersusRow], over: str) -> str | None:
    """Of the other parameters that are numbers, the one with the most values, if it has two."""
    values = defaultdict(set)
    for row in rows:
        for name, text in row.parameters.items():
            values[name].add(_number(text))
    numeric = [name for name, found in values.items() if None not in found and len(found) > 1]
    return max((n for n in numeric if n != over), key=lambda n: len(values[n]), default=None)


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


def _lines(rows: Sequence[VersusRow], axis: str, over: str) -> Lines:
    lines: Lines = defaultdict(lambda: defaultdict(list))
    for row in rows:
        assert row.base is not None and row.head is not None
        x = float(row.parameters[axis])
        low, high = (row.base * end if end else row.head for end in (row.low, row.high))
        lines[f"{over}={row.baseline_value} (baseline)"][x].append((row.base,) * 3)
        lines[f"{over}={row.parameters[over]}"][x].append((row.head, low, high))
    return lines


def _draw_panel(axes: Any, lines: Lines, unit: str) -> None:
    from matplotlib.ticker import EngFormatter, NullFormatter

    places, values, drawn = set(), [], []
    for points in lines.values():
        xs = sorted(points)
        ys, lows, highs = (
            [statistics.median(p[n] for p in points[x]) for x in xs] for n in range(3)
        )
        drawn += axes.plot(xs, ys, marker="o")
        axes.vlines(xs, lows, highs, color=drawn[-1].get_color())
        places.update(xs)
        values += ys
    if _is_wide(places):
        axes.set_xscale("log")
    if _is_wide(values):
        axes.set_yscale("log")
    elif min(values) > 0:
        axes.set_ylim(0, 1.15 * max(values))
    axes.set_xticks(sorted(places), [f"{x:,.10g}" for x in sorted(places)])
    axes.yaxis.set_major_formatter(EngFormatter({"seconds": "s", "bytes": "B"}.get(unit, "")))
    for each in (axes.xaxis, axes.yaxis):
        each.set_minor_formatter(NullFormatter())
    axes.set_ylabel("time" if unit == "seconds" else plain([unit]))
    axes.grid(alpha=0.3)
    axes.legend(drawn, [plain([label]) for label in lines])


def _is_wide(values: Collection[float]) -> bool:
    return min(values) > 0 and max(values) >= WIDE * min(values)
