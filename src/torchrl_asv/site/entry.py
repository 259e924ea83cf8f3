"""The entry page and its data, in pieces, so that a view loads only what it shows."""

import json
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..history.timelines import History, Point, Timeline
from ..support.console import escaped
from . import changes
from .changes import Entry, Fits
from .names import chart_name, chart_query, line_query

PAGE_BYTES = 150_000


def write(
    folder: Path, history: History, fits: Fits, project_url: str, ids: Mapping[str, Sequence[str]]
) -> None:
    shutil.copytree(Path(__file__).with_name("static"), folder, dirs_exist_ok=True)
    data = folder / "entry"
    pages = list(_paged(changes.listed(history, fits)))
    for number, page in enumerate(pages):
        _save(data / f"changes-{number}.json", page)
    cases = {
        name: {
            "ids": ids.get(name, ()),
            "unit": history.benchmarks[case.family].get("unit"),
            "chart": chart_name(case.family),
            "query": chart_query(history.benchmarks[case.family], case.combination),
        }
        for name, case in history.cases.items()
    }
    lines = [
        {
            "machine": line.machine,
            "branch": line.branch,
            "paired": line.paired,
            "torch": line.versions.get("torch"),
            "variables": line.variables,
            "query": line_query(line),
        }
        for line in history.lines
    ]
    site = {"project_url": project_url, "published": int(time.time()), "pages": len(pages)}
    _save(data / "site.json", site | {"lines": lines, "cases": cases})
    for index, line in enumerate(history.lines):
        _save(data / f"cases-{index}.json", {name: _status(line, name) for name in cases})
    _write_commits(data, history, list(cases))


def _paged(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    page: list[Entry] = []
    size = 0
    for entry in entries:
        page.append(entry)
        size += len(json.dumps(entry))
        if size > PAGE_BYTES:
            yield page
            page, size = [], 0
    if page:
        yield page


def _status(line: Timeline, name: str) -> Entry:
    """A failing case shows no value: its last good one would pass for today's."""
    points = line.series.get(name)
    if not points:
        why = "its work has changed since" if name in line.restarted else ""
        return {"state": "stale" if why else "not measured", "reason": why}
    last = points[-1]
    behind = last.revision != max(line.tensordicts, key=lambda revision: revision.order)
    values = [p.value for p in points[-2 * changes.SHOWN_POINTS :] if p.reference == last.reference]
    return {
        "state": "stale" if behind and last.state == "ok" else last.state,
        "reason": last.reason or ("not measured at the newest commit" if behind else ""),
        "value": last.value,
        "commit": last.revision.hash,
        "chart": [float(f"{value:.4g}") for value in values if value is not None],
    }


def _write_commits(data: Path, history: History, names: Sequence[str]) -> None:
    """Commits of any branch compare, as long as machine and environment are the same."""
    groups: dict[tuple[str, str, bool], list[int]] = defaultdict(list)
    for index, line in enumerate(history.lines):
        groups[line.machine, line.environment, line.paired].append(index)
    for indexes in groups.values():
        lines = [history.lines[index] for index in indexes]
        points: dict[str, dict[str, Point]] = defaultdict(dict)
        for line in lines:
            for name, series in line.series.items():
                for point in series:
                    points[point.revision.hash][name] = point
        tensordicts = {r: version for line in lines for r, version in line.tensordicts.items()}
        newest_first = sorted(tensordicts, key=lambda revision: -revision.order)
        for revision in newest_first:
            found = points[revision.hash]
            cells = [_cell(found[name]) if name in found else None for name in names]
            record = {"tensordict": tensordicts[revision], "cells": cells}
            _save(data / f"commits-{indexes[0]}" / f"{revision.hash}.json", record)
        rows = [[r.hash, r.timestamp, escaped(r.subject[:80]), r.tags] for r in newest_first]
        for index in indexes:
            _save(
                data / f"commits-{index}.json", {"folder": f"commits-{indexes[0]}", "commits": rows}
            )


def _cell(point: Point) -> list[Any]:
    if point.value is None:
        return [point.state]
    return [float(f"{point.value:.5g}"), round(point.error or 0, 4), point.reference[:8]]


def _save(path: Path, data: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data, separators=(",", ":"), allow_nan=False))
