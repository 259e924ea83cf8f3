"""The list of changes: steps grouped by the commits that they lie between, newest first."""

import bisect
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..history.steps import Level
from ..history.timelines import History, Point, Revision, Timeline
from ..support.console import escaped, quoted

# On each side of a step, in its small chart.
SHOWN_POINTS = 12
PULL_REQUEST = re.compile(r"\(#(\d+)\)\s*$|^Merge pull request #(\d+)")

Entry = dict[str, Any]
# For each line, by its place in the history's: each case's levels, for each reference.
Fits = Sequence[Mapping[str, list[list[Level]]]]


def describe(revision: Revision) -> Entry:
    number = PULL_REQUEST.search(revision.subject)
    return {
        "hash": revision.hash,
        "date": revision.timestamp,
        "subject": escaped(revision.subject[:300]),
        "tags": revision.tags,
        "pull": number and int(number[1] or number[2]),
    }


def listed(history: History, fits: Fits) -> list[Entry]:
    """Releases leave their branch at different times, so only a branch's own line has steps."""
    found = [
        entry
        for index, line in enumerate(history.lines)
        if line.branch in history.branches
        for entry in _steps(history, index, fits[index])
    ]
    found += _environment_changes(history)
    return sorted(found, key=lambda entry: -history.revisions[entry["commit"]["hash"]].order)


def _steps(history: History, index: int, fits: Mapping[str, list[list[Level]]]) -> Iterator[Entry]:
    line = history.lines[index]
    groups = defaultdict(list)
    for name, runs in fits.items():
        for before, after in itertools.chain.from_iterable(map(itertools.pairwise, runs)):
            span = before.points[-1].revision, after.points[0].revision
            groups[span].append(_case(name, before, after, line.series[name]))
    places = history.branches[line.branch]
    variables = {k: v for k, v in line.variables.items() if k != "TORCHRL_ASV_STOCK"}
    prefix = "".join(f"{name}={quoted(value)} " for name, value in variables.items())
    for (old, new), cases in groups.items():
        cases.sort(key=lambda case: (not case["worse"], -abs(math.log(case["ratio"] or 1e9))))
        tensordicts = [line.tensordicts[old], line.tensordicts[new]]
        commits, lead = places[new.hash] - places[old.hash], cases[0]
        invert = "" if lead["worse"] else "--invert "
        find = f"{prefix}asv find {invert}{old.hash[:12]}..{new.hash[:12]} {quoted(lead['name'])}"
        moved = tensordicts[0] != tensordicts[1]
        yield {
            "kind": "step",
            "line": index,
            "after": describe(old),
            "commit": describe(new),
            "commits": commits,
            "tensordict": tensordicts if moved else None,
            "find": find if commits > 1 or moved else None,
            "cases": cases,
        }


def _case(name: str, before: Level, after: Level, points: Sequence[Point]) -> Entry:
    first = after.points[0]
    place = bisect.bisect_left(points, first.revision.order, key=lambda p: p.revision.order)
    near = points[max(0, place - SHOWN_POINTS) : place + SHOWN_POINTS]
    shown = [p for p in near if p.value is not None and p.reference == first.reference]
    return {
        "name": name,
        "before": before.value,
        "after": after.value,
        "ratio": after.value / before.value if min(before.value, after.value) > 0 else None,
        "worse": after.value > before.value,
        "chart": [float(f"{point.value:.4g}") for point in shown],
        "step": shown.index(first),
    }


def _environment_changes(history: History) -> Iterator[Entry]:
    """A new torch or simulator starts new lines, so it is marked, and is never a step."""
    kin: dict[Any, list[tuple[int, Timeline]]] = defaultdict(list)
    for index, line in enumerate(history.lines):
        if line.branch in history.branches:
            key = line.machine, line.branch, line.paired, *sorted(line.variables.items())
            kin[key].append((index, line))
    for lines in kin.values():
        lines.sort(key=lambda item: (item[1].revisions[-1].order, item[1].revisions[0].order))
        for (_, old), (index, new) in itertools.pairwise(lines):
            ended = old.revisions[-1].order
            first = next((r for r in new.revisions if r.order > ended), new.revisions[-1])
            names = sorted(old.versions.keys() | new.versions.keys())
            moves = [(name, old.versions.get(name), new.versions.get(name)) for name in names]
            yield {
                "kind": "environment",
                "line": index,
                "commit": describe(first),
                "versions": [move for move in moves if move[1] != move[2]],
            }
