"""The list of changes: steps grouped by the commits that they lie between, newest first."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..history.analysis import Analysis
from ..history.regressions import Regression, Shift, pull_request
from ..history.timelines import History, Revision
from ..report import regression
from ..report.render import plain
from ..stats.measures import MEASURES
from ..support.console import escaped

# On each side of a step, in its small chart.
SHOWN_POINTS = 12

Entry = dict[str, Any]


def describe(revision: Revision) -> Entry:
    return {
        "hash": revision.hash,
        "order": revision.order,
        "date": revision.timestamp,
        "subject": escaped(revision.subject[:300]),
        "tags": revision.tags,
        "pull": pull_request(revision),
    }


class Changes:
    def __init__(self, found: Analysis) -> None:
        self._history = found.history
        self._found = found
        self._places = {id(line): place for place, line in enumerate(found.history.lines)}
        self._regressions = {id(each.shift): each for each in found.regressions}

    def regressions(self) -> list[Entry]:
        return [self.alone(each.shift) for each in self._found.regressions]

    def alone(self, shift: Shift) -> Entry:
        return self._span(shift) | self._case(shift)

    def listed(self) -> list[Entry]:
        groups = defaultdict(list)
        for shift in self._found.shifts:
            groups[id(shift.line), shift.span].append(shift)
        found = []
        for group in groups.values():
            group.sort(key=lambda shift: (not shift.worse, -shift.size))
            cases = list(map(self._case, group))
            found.append(self._span(group[0]) | {"cases": cases, "find": cases[0]["find"]})
        found += _environment_changes(self._history)
        return sorted(found, key=lambda e: -self._history.revisions[e["commit"]["hash"]].order)

    def _span(self, lead: Shift) -> Entry:
        old, new = lead.span
        tensordicts = [lead.line.tensordicts.get(old), lead.line.tensordicts[new]]
        moved = tensordicts[0] != tensordicts[1] and old in lead.line.tensordicts
        return {
            "kind": lead.kind,
            "line": self._places[id(lead.line)],
            "since": describe(old),
            "commit": describe(new),
            "commits": self._commits(lead),
            "tensordict": tensordicts if moved else None,
        }

    def _commits(self, shift: Shift) -> int:
        places = self._history.branches[shift.line.branch]
        old, new = shift.span
        return places[new.hash] - places[old.hash]

    def _case(self, shift: Shift) -> Entry:
        first, points = shift.after.points[0], shift.line.series[shift.case]
        unit = self._history.benchmark(shift.case).get("unit")
        if shift.measure:
            points, unit = [*shift.before.points, first], MEASURES[shift.measure].unit
        place = bisect.bisect_left(points, first.revision.order, key=lambda p: p.revision.order)
        start = max(0, place - SHOWN_POINTS - len(shift.after.approach))
        near = points[start : place + SHOWN_POINTS]
        shown = [p for p in near if p.value is not None and p.reference == first.reference]
        found: Regression | None = self._regressions.get(id(shift))
        return {
            "name": shift.case,
            "unit": unit,
            "before": shift.before.value,
            "after": shift.after.value,
            "ratio": shift.ratio,
            "worse": shift.worse,
            "state": found and found.state,
            "remark": found and f"{found.state}{plain(regression.remarks(found))}",
            "chart": [float(f"{point.value:.4g}") for point in shown],
            "step": shown.index(first),
            "find": shift.next_command(self._commits(shift)),
        }


def _environment_changes(history: History) -> Iterator[Entry]:
    """A new torch or simulator starts new lines, so it is marked, and is never a step."""
    kin = defaultdict(list)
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
