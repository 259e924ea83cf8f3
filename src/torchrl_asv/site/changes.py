"""The list of changes: steps grouped by the commits that they lie between, newest first."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..history.analysis import Analysis
from ..history.regressions import Regression, Shift, pull_request
from ..history.timelines import History, Revision, Timeline
from ..report import regression
from ..report.render import plain
from ..stats.measures import MEASURES
from ..support.console import escaped
from .failures import Failure, by_commits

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
    }


class Changes:
    def __init__(self, found: Analysis, failures: Sequence[Failure]) -> None:
        self._failures = failures
        self._history = found.history
        self._found = found
        self._places = {id(line): place for place, line in enumerate(found.history.lines)}
        self._regressions = {id(each.shift): each for each in found.regressions}
        # Those of the cases' own values, and of their measures.
        self.shifts = [*found.shifts, *(r.shift for r in found.regressions if r.shift.measure)]

    def regressions(self) -> list[Entry]:
        return [self.alone(each.shift) for each in self._found.regressions]

    def alone(self, shift: Shift) -> Entry:
        return self._span(shift.kind, shift.line, shift.span) | self._case(shift)

    def failing(self) -> list[Entry]:
        return self._failed([each for each in self._failures if not each.recovery])

    def listed(self) -> list[Entry]:
        groups = defaultdict(list)
        for shift in self.shifts:
            groups[id(shift.line), shift.span].append(shift)
        found = []
        for group in groups.values():
            group.sort(key=lambda shift: (not shift.worse, -shift.size))
            lead, cases = group[0], list(map(self._case, group))
            span = self._span(lead.kind, lead.line, lead.span)
            found.append(span | {"cases": cases, "find": cases[0]["find"]})
        found += self._failed(self._failures)
        found += _environment_changes(self._history)
        return sorted(found, key=lambda e: -self._history.revisions[e["commit"]["hash"]].order)

    def _span(self, kind: str, line: Timeline, span: tuple[Revision, Revision]) -> Entry:
        old, new = span
        tensordicts = [line.tensordicts.get(old), line.tensordicts[new]]
        moved = all(tensordicts) and tensordicts[0] != tensordicts[1]
        between = self._between(line, span)
        return {
            "kind": kind,
            "line": self._places[id(line)],
            "since": describe(old),
            "commit": describe(new),
            "commits": len(between),
            # The last commit's place on its branch.
            "place": between.stop - 1,
            # Of several commits, any may hold the change.
            "pull": pull_request(new) if len(between) == 1 else None,
            "tensordict": tensordicts if moved else None,
        }

    def _between(self, line: Timeline, span: tuple[Revision, Revision]) -> range:
        old, new = (self._history.branches[line.branch][end.hash] for end in span)
        return range(old + 1, new + 1)

    def _failed(self, failures: Sequence[Failure]) -> list[Entry]:
        found = []
        for group in by_commits(failures):
            cases = [
                {
                    "name": each.case,
                    "state": each.state,
                    "remark": each.remark,
                    "find": each.command,
                }
                for each in group
            ]
            span = self._span("failure", group[0].line, group[0].span)
            found.append(span | {"cases": cases, "find": group[0].command})
        return found

    def _case(self, shift: Shift) -> Entry:
        first, points = shift.after.points[0], shift.line.series[shift.case]
        if shift.measure:
            points = [*shift.before.points, first]
        place = bisect.bisect_left(points, first.revision.order, key=lambda p: p.revision.order)
        start = max(0, place - SHOWN_POINTS - len(shift.after.approach))
        near = points[start : place + SHOWN_POINTS]
        shown = [p for p in near if p.value is not None and p.reference == first.reference]
        found: Regression | None = self._regressions.get(id(shift))
        return {
            "name": shift.case,
            "unit": shift.unit,
            "phrase": shift.measure and MEASURES[shift.measure].phrase,
            "before": shift.before.value,
            "after": shift.after.value,
            "ratio": shift.ratio,
            "worse": shift.worse,
            "state": found and found.state,
            "remark": found and f"{found.state}{plain(regression.remarks(found))}",
            "chart": [float(f"{point.value:.4g}") for point in shown],
            "step": shown.index(first),
            "find": shift.next_command(len(self._between(shift.line, shift.span))),
        }


def _environment_changes(history: History) -> Iterator[Entry]:
    """A new torch or simulator starts new lines, so it is marked, and is never a step."""
    for index, new in enumerate(history.lines):
        if new.earlier and new.branch in history.branches:
            old = new.earlier[0]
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
