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
from ..suite.cases import OVERVIEW
from ..support.console import escaped, quoted
from ..support.hashing import digest
from . import overview
from .changes import SHOWN_POINTS, Changes, Entry, describe
from .charts import charted
from .failures import Failure
from .names import chart_name, chart_query, environment_label, line_query

PAGE_BYTES = 150_000
OVERVIEW_COMMITS = 10


def write(
    folder: Path,
    found: Analysis,
    failures: Sequence[Failure],
    machines: Mapping[str, Mapping[str, object]],
    project_url: str,
    tests: Mapping[str, str],
) -> None:
    """`tests` has the file of each of TorchRL's benchmark tests."""
    shutil.copytree(Path(__file__).with_name("static"), folder, dirs_exist_ok=True)
    data = folder / "entry"
    history = found.history
    changes = Changes(found, failures)
    pages = {"changes": list(_paged(changes.listed())), "slow": list(_paged(changes.regressions()))}
    for name, listed in pages.items():
        for number, page in enumerate(listed):
            _save(data / f"{name}-{number}.json", page)
    _save(data / "failing.json", changes.failing())
    on_charts = charted(history)
    areas = {name: area for area, names in found.areas.items() for name in names}
    cases = {
        name: {
            "ids": found.ids.get(name, ()),
            "unit": history.benchmarks[case.family].get("unit"),
            "tests": sorted({tests.get(i.partition("[")[0], "") for i in found.ids.get(name, ())}),
            "word": quoted(name),
            "area": areas.get(name),
            "chart": chart_name(case.family) if case.family in on_charts else None,
            "query": chart_query(history.benchmarks[case.family], case.combination),
            "file": digest(name),
        }
        for name, case in history.cases.items()
    }
    indexes = {id(line): index for index, line in enumerate(history.lines)}
    overviews = [overview.of(found, line) for line in history.lines]
    for index, each in enumerate(overviews):
        _save(data / f"overview-{index}.json", each)
    site = {
        "project_url": project_url,
        "published": int(time.time()),
        "lines": [_line(history, line, indexes) for line in history.lines],
        "machines": {name: _hardware(facts) for name, facts in machines.items()},
        "branches": list(history.branches),
        "areas": list(found.areas),
        # The line that the overview opens on.
        "overview": next((index for index, each in enumerate(overviews) if each["cases"]), 0),
        "pages": len(pages["changes"]),
        "slow_pages": len(pages["slow"]),
        "tagged": _tagged(history),
        "states": Counter(each.state for each in found.regressions),
        "failing": sum(not each.recovery for each in failures),
        "cases": len(cases),
        "measured": _measured(history),
    }
    _save(data / "site.json", site)
    _write_logs(data, history)
    _save(data / "cases.json", cases)
    shifts = defaultdict(list)
    for shift in changes.shifts:
        shifts[id(shift.line), shift.case].append(changes.alone(shift))
    places = _write_commits(data, history, list(cases))
    for index, line in enumerate(history.lines):
        newest = line.revisions[-1]
        statuses = {name: _status(line, name, newest) for name in cases}
        for name, status in statuses.items():
            status.update(_across_borders(history, line, name, indexes))
        _save(data / f"cases-{index}.json", statuses)
        for name, points in line.series.items():
            rows = [[places[index][point.revision.hash], *_row(point)] for point in points]
            series = {"points": rows, "shifts": shifts[id(line), name]}
            _save(data / f"series-{index}" / f"{cases[name]['file']}.json", series)


def _line(history: History, line: Timeline, indexes: Mapping[int, int]) -> Entry:
    return {
        "name": line.name,
        "machine": line.machine,
        "branch": line.branch,
        "paired": line.paired,
        "query": line_query(line),
        "run": _run_command(history, line),
        "fill": _fill_command(history, line),
        "environment": environment_label(line),
        # Its history's lines, itself first and then the nearest.
        "kin": [indexes[id(each)] for each in (line, *line.earlier, *line.later)],
    }


def _hardware(facts: Mapping[str, object]) -> str:
    cores = facts.get("num_cpu") and f"{facts['num_cpu']}-core"
    return " ".join(str(part) for part in (cores, facts.get("cpu")) if part)


def _measured(history: History) -> int:
    """How many cases could show a regression, since they have two values on a branch."""
    series = (each for line in history.branch_lines for each in line.series.items())
    return len({name for name, points in series if sum(p.value is not None for p in points) > 1})


def _run_command(history: History, line: Timeline) -> str:
    """The one that stores results of the line's newest commit."""
    tip = line.branch if line.branch in history.branches else line.revisions[-1].hash[:12]
    return f"{line.assignments()}asv run {quoted(f'{tip}^!')}"


def _fill_command(history: History, line: Timeline) -> str:
    """The one that gives the machine an overview."""
    releases = sum(bool(revision.tags) for revision in history.revisions.values())
    commits = f"{'TAGS' if releases > 1 else 'ALL'} --steps {OVERVIEW_COMMITS}"
    run = f"asv run {commits} -m {quoted(line.machine)}"
    return f"{line.assignments()}TORCHRL_ASV_SET={OVERVIEW} {run}"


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


def _across_borders(
    history: History, line: Timeline, name: str, indexes: Mapping[int, int]
) -> Entry:
    """The case's stretches, each with its first and last value, by which a ratio goes across."""
    stretches = line.stretches(name)
    if all(stretch.line is line for stretch in stretches):
        return {}
    found: Entry = {"stretches": []}
    direction = _direction(history, line, name)
    for other, points in stretches:
        values = [point for point in points if point.value is not None]
        found["stretches"].append(
            {
                "line": indexes[id(other)],
                "orders": [points[0].revision.order, points[-1].revision.order],
                "ends": [_cell(point, None, direction) for point in values[:1] + values[-1:]],
            }
        )
        if name not in line.series and any(other is each for each in line.earlier):
            last = points[-1]
            found |= {"state": "stale", "value": last.value, "commit": last.revision.hash}
            found["reason"] = f"last measured with {environment_label(other)}"
    return found


def _write_logs(data: Path, history: History) -> None:
    """Each branch's commits within the measured ones, so that a search finds a step by any."""
    for number, (branch, places) in enumerate(history.branches.items()):
        lines = [line for line in history.lines if line.branch == branch]
        measured = [places[revision.hash] for line in lines for revision in line.tensordicts]
        within = range(min(measured, default=0), max(measured, default=-1) + 1)
        commits = ((places[known], history.revisions[known]) for known in places)
        rows = [[n, r.hash, escaped(r.subject[:300]), r.tags] for n, r in commits if n in within]
        _save(data / f"log-{number}.json", rows)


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
        rows = [
            [r.hash, r.timestamp, escaped(r.subject[:80]), r.tags, r.order] for r in newest_first
        ]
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


def _cell(point: Point, revision: Revision | None, higher_is_better: bool | None) -> list[object]:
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
