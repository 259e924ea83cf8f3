"""An area's level over time, from the ratios of its cases between commits where they compare."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..history.difference import LEAST_ERROR
from ..history.timelines import ERRORS_IN_INTERVAL, Point, Revision, Timeline
from ..stats.areas import AreaFigure, figure_of
from ..stats.rule import Judgement, Verdict


@dataclass(frozen=True, eq=False)
class Run:
    """Values of one case that compare: of one environment, and beside one reference."""

    case: str
    line: Timeline
    points: Sequence[Point]
    # The order of the last commit that it speaks for.
    end: int
    higher_is_better: bool

    def covers(self, revision: Revision) -> bool:
        return self.points[0].revision.order <= revision.order <= self.end

    def change(self, old: Revision, new: Revision) -> Judgement:
        """Where it was not measured or failed, it has its last value."""
        before, after = self._at(old), self._at(new)
        assert before.value and after.value
        ratio = after.value / before.value
        low = high = None
        if self.line.paired:
            error = math.hypot(*(max(point.error or 0, LEAST_ERROR) for point in (before, after)))
            reach = math.exp(ERRORS_IN_INTERVAL * error)
            low, high = ratio / reach, ratio * reach
        return Judgement(Verdict.UNDECIDED, ratio, low, high, self.higher_is_better)

    def _at(self, revision: Revision) -> Point:
        after = bisect.bisect(self.points, revision.order, key=lambda point: point.revision.order)
        return self.points[after - 1]


def runs_of(line: Timeline, case: str, *, higher_is_better: bool) -> list[Run]:
    found: list[Run] = []
    for owner, points in line.stretches(case):
        values = (point for point in points if point.value and point.value > 0)
        for _, group in itertools.groupby(values, lambda point: point.reference):
            run = list(group)
            start, end = run[0].revision.order, run[-1].revision.order
            # A scheduled run leaves out the cases that a commit does not reach.
            newest = owner.revisions[-1]
            if run[-1] is owner.series[case][-1] and newest.hash in owner.selected:
                end = newest.order
            if found and found[-1].end > start:
                found[-1] = replace(found[-1], end=start)
            found.append(Run(case, owner, run, end, higher_is_better))
    return found


def trend(
    area: str, runs: Sequence[Run], commits: Sequence[Revision]
) -> Iterator[tuple[Revision, AreaFigure]]:
    """At each of the commits that it has a value for: its figure against the first of those.

    While the same cases compare, that is the mean of their ratios. Where one comes or goes, or a
    border passes, the level is kept and a new mean starts from it, so the line never jumps there.
    """
    commits = [commit for commit in commits if any(run.covers(commit) for run in runs)]
    if not commits:
        return
    level = AreaFigure(area, 0, 1, 1, 1)
    yield commits[0], level
    counted: set[str] = set()

    def comparing(span: tuple[Revision, Revision]) -> list[Run]:
        return [run for run in runs if all(map(run.covers, span))]

    for members, group in itertools.groupby(itertools.pairwise(commits), comparing):
        spans, kept = list(group), level
        counted.update(run.case for run in members)
        for _, commit in spans:
            if members:
                figure = figure_of(area, (run.change(spans[0][0], commit) for run in members))
                level = _product(kept, replace(figure, cases=len(counted)))
            yield commit, level


def _product(first: AreaFigure, second: AreaFigure) -> AreaFigure:
    assert first.ratio and second.ratio
    ratio = first.ratio * second.ratio
    if not (first.high and second.high):
        return replace(second, ratio=ratio, low=None, high=None)
    reaches = math.log(first.high / first.ratio), math.log(second.high / second.ratio)
    reach = math.exp(math.hypot(*reaches))
    return replace(second, ratio=ratio, low=ratio / reach, high=ratio * reach)
