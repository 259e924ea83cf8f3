"""The overview's data: each area since the first commit and since the last release."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Mapping, Sequence

from ..history.analysis import Analysis
from ..history.regressions import State
from ..history.timelines import History, Revision, Timeline
from ..stats.areas import AreaFigure
from .changes import Entry, describe
from .names import environment_label
from .trends import Run, runs_of, trend

# In a small chart, beside the releases and the borders.
MOST_POINTS = 100

Trend = Sequence[tuple[Revision, AreaFigure]]


def of(found: Analysis, line: Timeline) -> Entry:
    history, areas = found.history, found.areas
    runs = {
        area: [
            run
            for name in names
            if name in history.cases
            for run in runs_of(line, name, higher_is_better=history.higher_is_better(name))
        ]
        for area, names in areas.items()
    }
    every = [run for own in runs.values() for run in own]
    commits = _commits(every)
    if len(commits) < 2:
        return {"cases": 0, "areas": []}
    release = next((commit for commit in reversed(commits[1:-1]) if commit.tags), None)
    recent = commits[commits.index(release) :] if release else []
    places = _places(history, commits)
    borders = _borders(every)
    slow = _still_slow(found, line)
    listed = []
    for area, own in runs.items():
        whole = list(trend(area, own, commits))
        stretches = filter(None, map(line.stretches, areas[area]))
        listed.append(
            _figure(area, whole)
            | {
                "recent": _figure(area, list(trend(area, own, recent))) if release else None,
                "named": len(areas[area]),
                "slow": len(slow.intersection(areas[area])),
                "failing": sum(each[-1].points[-1].state == "failed" for each in stretches),
                "points": _points(whole, places, borders),
            }
        )
    tensordicts = {run.line.tensordicts[point.revision] for run in every for point in run.points}
    return {
        "cases": sum(area["cases"] for area in listed),
        "commits": len(commits),
        "since": describe(commits[0]),
        "release": release and describe(release),
        "until": describe(commits[-1]),
        "tensordicts": len(tensordicts),
        "releases": [[place, commit.tags[0]] for commit, place in places.items() if commit.tags],
        "borders": [[places[commit], label] for commit, label in borders.items()],
        "areas": listed,
    }


def _still_slow(found: Analysis, line: Timeline) -> set[str]:
    """The cases with an open regression in the line's history, which a mean can hide."""
    kin = {id(each) for each in (line, *line.earlier, *line.later)}
    shifts = (each.shift for each in found.regressions if each.state == State.OPEN)
    return {shift.case for shift in shifts if id(shift.line) in kin}


def _commits(runs: Sequence[Run]) -> list[Revision]:
    """Those at which a case has a value, and the newest that a scheduled run has passed."""
    found = {point.revision for run in runs for point in run.points}
    for run in runs:
        passed = (r for r in run.line.tensordicts if r.hash in run.line.selected and run.covers(r))
        found.update(r for r in passed if r.tags or r.order == run.end)
    return sorted(found, key=lambda revision: revision.order)


def _places(history: History, commits: Sequence[Revision]) -> dict[Revision, float]:
    """From 0 to 1 by date, for the commits and for all releases among them, measured or not."""
    within = range(commits[0].order, commits[-1].order)
    tagged = (r for r in history.revisions.values() if r.tags and r.order in within)
    shown = sorted({*commits, *tagged}, key=lambda revision: revision.order)
    times = list(itertools.accumulate((revision.timestamp for revision in shown), max))
    if times[0] == times[-1]:
        times = list(range(len(shown)))
    shares = ((time - times[0]) / (times[-1] - times[0]) for time in times)
    return {revision: round(share, 4) for revision, share in zip(shown, shares, strict=True)}


def _borders(runs: Sequence[Run]) -> dict[Revision, str]:
    """The first commit of each environment but the oldest."""
    starts: dict[str, Revision] = {}
    for run in sorted(runs, key=lambda run: run.points[0].revision.order):
        starts.setdefault(environment_label(run.line), run.points[0].revision)
    return {commit: label for label, commit in list(starts.items())[1:]}


def _figure(area: str, levels: Trend) -> Entry:
    if not levels or not levels[-1][1].cases:
        return dataclasses.asdict(AreaFigure(area, 0))
    (since, _), (until, figure) = levels[0], levels[-1]
    span = {"since": describe(since), "until": describe(until)}
    return dataclasses.asdict(figure) | {"verdict": figure.verdict} | span


def _points(
    levels: Trend, places: Mapping[Revision, float], borders: Collection[Revision]
) -> list[list[object]]:
    stride = math.ceil(len(levels) / MOST_POINTS)
    return [
        [
            places[commit],
            *(each and round(each, 4) for each in (level.ratio, level.low, level.high)),
            commit.tags[0] if commit.tags else None,
        ]
        for number, (commit, level) in enumerate(levels)
        if number % stride == 0 or number == len(levels) - 1 or commit.tags or commit in borders
    ]
