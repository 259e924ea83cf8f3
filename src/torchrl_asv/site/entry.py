"""The entry page and its data, in pieces, so that a view loads only what it shows."""

import json
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..history import difference
from ..history.analysis import Analysis
from ..history.timelines import ERRORS_IN_INTERVAL, History, Point, Revision, Timeline
from ..support.console import escaped, quoted
from ..support.hashing import digest
from .changes import SHOWN_POINTS, Changes, Entry, describe
from .charts import charted
from .names import chart_name, chart_query, line_query

PAGE_BYTES = 150_000


def write(folder: Path, found: Analysis, project_url: str, tests: Mapping[str, str]) -> None:
    """`tests` has the file of each of TorchRL's benchmark tests."""
    shutil.copytree(Path(__file__).with_name("static"), folder, dirs_exist_ok=True)
    data = folder / "entry"
    history = found.history
    changes = Changes(found)
    pages = {"changes": list(_paged(changes.listed())), "slow": list(_paged(changes.regressions()))}
    for name, listed in pages.items():
        for number, page in enumerate(listed):
            _save(data / f"{name}-{number}.json", page)
    on_charts = charted(history)
    cases = {
        name: {
            "ids": found.ids.get(name, ()),
            "unit": history.benchmarks[case.family].get("unit"),
            "tests": sorted({tests.get(i.partition("[")[0], "") for i in found.ids.get(name, ())}),
            "word": quoted(name),
            "chart": chart_name(case.family) if case.family in on_charts else None,
            "query": chart_query(history.benchmarks[case.family], case.combination),
            "file": digest(name),
        }
        for name, case in history.cases.items()
    }
    lines = [
        {"name": line.name, "branch": line.branch, "paired": line.paired, "query": line_query(line)}
        | {"run": _run_command(history, line)}
        for line in history.lines
    ]
    site = {"project_url": project_url, "published": int(time.time()), "lines": lines}
    site |= {"pages": len(pages["changes"]), "slow_pages": len(pages["slow"])}
    site["tagged"] = _tagged(history)
    _save(data / "site.json", site | {"states": Counter(each.state for each in found.regressions)})
    _save(data / "cases.json", cases)
    shifts = defaultdict(list)
    for shift in found.shifts:
        shifts[id(shift.line), shift.case].append(changes.alone(shift))
    places = _write_commits(data, history, list(cases))
    for index, line in enumerate(history.lines):
        newest = line.revisions[-1]
        _save(data / f"cases-{index}.json", {name: _status(line, name, newest) for name in cases})
        for name, points in line.series.items():
            rows = [[places[index][point.revision.hash], *_row(point)] for point in points]
            series = {"points": rows, "shifts": shifts[id(line), name]}
            _save(data / f"series-{index}" / f"{cases[name]['file']}.json", series)


def _run_command(history: History, line: Timeline) -> str:
    """The one that stores results of the line's newest commit."""
    tip = line.branch if line.branch in history.branches else line.revisions[-1].hash[:12]
    return f"{line.assignments()}asv run {quoted(f'{tip}^!')}"


def _tagged(history: History) -> list[Entry]:
    """The tagged commits, newest first, each with the first line that has measured it."""
    tagged = [revision for revision in history.revisions.values() if revision.tags]
    places = list(enumerate(history.lines))
    return [
        describe(revision)
        | {"line": next((n for n, line in places if revision in line.tensordicts), None)}
        for revision in reversed(tagged)
    ]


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


def _status(line: Timeline, name: str, newest: Revision) -> Entry:
    """A failing case shows no value: its last good one would pass for today's."""
    points = line.series.get(name)
    if not points:
        why = "its work has changed since" if name in line.restarted else ""
        return {"state": "stale" if why else "not measured", "reason": why}
    last = points[-1]
    behind = last.revision != newest and newest.hash not in line.selected
    values = [p.value for p in points[-2 * SHOWN_POINTS :] if p.reference == last.reference]
    return {
        "state": "stale" if behind and last.state == "ok" else last.state,
        "reason": last.reason or ("not measured at the newest commit" if behind else ""),
        "value": last.value,
        "commit": last.revision.hash,
        "chart": [float(f"{value:.4g}") for value in values if value is not None],
    }


def _write_commits(data: Path, history: History, names: Sequence[str]) -> dict[int, dict[str, int]]:
    """Commits of any branch compare, as long as machine and environment are the same.

    Returns, for each line, the place of each commit in its list.
    """
    groups: dict[tuple[str, str, bool], list[int]] = defaultdict(list)
    for index, line in enumerate(history.lines):
        groups[line.machine, line.environment, line.paired].append(index)
    places = {}
    for indexes in groups.values():
        lines = [history.lines[index] for index in indexes]
        folder = f"commits-{indexes[0]}"
        for line in reversed(lines):  # a branch's own line knows most, so it writes last
            for revision, cells in _cells(history, line, names):
                record = {"tensordict": line.tensordicts[revision], "cells": cells}
                _save(data / folder / f"{revision.hash}.json", record)
        measured = {revision for line in lines for revision in line.tensordicts}
        newest_first = sorted(measured, key=lambda revision: -revision.order)
        rows = [[r.hash, r.timestamp, escaped(r.subject[:80]), r.tags] for r in newest_first]
        tips = {ln.branch: ln.revisions[-1].hash for ln in lines if ln.branch in history.branches}
        for index in indexes:
            _save(data / f"commits-{index}.json", {"folder": folder, "commits": rows, "tips": tips})
            places[index] = {revision.hash: place for place, revision in enumerate(newest_first)}
    return places


def _cells(
    history: History, line: Timeline, names: Sequence[str]
) -> Iterator[tuple[Revision, list[object]]]:
    """Where a change chose the cases, the others show their last value, and where that is from."""
    points: dict[str, dict[str, Point]] = defaultdict(dict)
    for name, series in line.series.items():
        for point in series:
            points[point.revision.hash][name] = point
    earlier: dict[str, Point] = {}
    directions = {name: _direction(history, line, name) for name in line.series}
    for revision in line.revisions:
        own = points.pop(revision.hash, {})
        earlier |= {name: point for name, point in own.items() if point.value is not None}
        found = earlier | own if revision.hash in line.selected else own
        cells = {name: _cell(point, revision, directions[name]) for name, point in found.items()}
        yield revision, [cells.get(name) for name in names]


def _row(point: Point) -> list[object]:
    """The value, the reach of its 99% interval and its reference; or no value, and why."""
    if point.value is None:
        return [None, f"{point.state}: {point.reason}"]
    reach = round((point.error or 0) * ERRORS_IN_INTERVAL, 5)
    return [float(f"{point.value:.5g}"), reach, point.reference]


def _direction(history: History, line: Timeline, name: str) -> bool | None:
    """Whether higher is better. None for raw times, no change of which is called one."""
    if not line.paired and history.benchmark(name).get("unit") == "seconds":
        return None
    return history.higher_is_better(name)


def _cell(point: Point, revision: Revision, higher_is_better: bool | None) -> list[object]:
    """The value, its band and its reference; and where it is carried over, the commit it is of."""
    if point.value is None:
        return [point.state]
    band = None
    if higher_is_better is not None:
        band = [float(f"{cost:.5g}") for cost in difference.band(point, higher_is_better)]
    cell: list[object] = [float(f"{point.value:.5g}"), band, point.reference]
    return cell if point.revision is revision else [*cell, point.revision.hash[:8]]


def _save(path: Path, data: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data, separators=(",", ":"), allow_nan=False))
