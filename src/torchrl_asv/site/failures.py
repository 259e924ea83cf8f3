"""Where a case that had a value starts to fail, and whether it still does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..history.regressions import State
from ..history.timelines import History, Point, Revision, Timeline
from ..support.console import quoted
from .names import environment_label


@dataclass(frozen=True)
class Failure:
    case: str
    line: Timeline
    # The last point with a value and its line, which may lie beyond a border.
    good: Point
    good_line: Timeline
    first: Point
    # The next point with a value.
    recovery: Point | None

    @property
    def span(self) -> tuple[Revision, Revision]:
        return self.good.revision, self.first.revision

    @property
    def state(self) -> State:
        return State.RECOVERED if self.recovery else State.OPEN

    @property
    def remark(self) -> str:
        parts = [self.first.reason or "it failed"]
        if self.good_line is not self.line:
            parts.append(f"it last ran with {environment_label(self.good_line)}")
        if self.recovery:
            parts.append(f"recovered at {self.recovery.revision.hash[:8]}")
        return "; ".join(parts)

    @property
    def command(self) -> str:
        """Across a border, the old commit may fail now too, so only the new one is run."""
        old, new = (revision.hash[:12] for revision in self.span)
        run = f"continuous {old} {new}"
        if self.good_line is not self.line:
            run = f"run --quick {quoted(f'{new}^!')}"
        return f"{self.line.assignments()}asv {run} -b {quoted(self.case)}"


def among(history: History) -> Iterator[Failure]:
    for line in history.branch_lines:
        for case, points in line.series.items():
            if any(point.state == "failed" for point in points):
                yield from _of_case(line, case)


def _of_case(line: Timeline, case: str) -> Iterator[Failure]:
    """Those that start on this line. A skip neither starts nor ends one."""
    tried = [
        (owner, point)
        for owner, points in line.stretches(case)
        for point in points
        if point.state != "skipped"
    ]
    for place, (owner, point) in enumerate(tried[1:], 1):
        good_line, good = tried[place - 1]
        if owner is line and point.value is None and good.value is not None:
            recovery = next((p for _, p in tried[place:] if p.value is not None), None)
            yield Failure(case, line, good, good_line, point, recovery)


def by_commits(failures: Iterable[Failure]) -> list[list[Failure]]:
    """Those of one line and span go together, the open ones first."""
    groups = defaultdict(list)
    for failure in sorted(failures, key=lambda each: bool(each.recovery)):
        groups[id(failure.line), failure.span].append(failure)
    return list(groups.values())
