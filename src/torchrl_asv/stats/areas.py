"""An area's figure: the geometric mean of its cases' ratios."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from .rule import DEFAULT_MARGIN, Judgement, Verdict


@dataclass(frozen=True)
class AreaFigure:
    area: str
    # How many cases it rests on. Without any, there is no ratio.
    cases: int
    # Above 1 is worse. There is no interval unless each of the cases has one.
    ratio: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def verdict(self) -> Verdict:
        if not (self.ratio and self.low and self.high):
            return Verdict.UNDECIDED
        if Judgement(Verdict.UNDECIDED, self.ratio, self.low, self.high).suspicious:
            return Verdict.SLOWER if self.ratio > 1 else Verdict.FASTER
        narrow = max(self.high, 1 / self.low) <= DEFAULT_MARGIN
        return Verdict.SAME if narrow else Verdict.UNDECIDED


def figure_of(area: str, cases: Iterable[Judgement]) -> AreaFigure:
    """A case without a ratio is left out, and verdicts play no part.

    The bounds are averaged like the ratios. That holds even if the cases err together, as those
    that share a round's server may.
    """
    costs = [case.as_cost() for case in cases if case.ratio]
    return AreaFigure(
        area,
        len(costs),
        _mean([cost.ratio for cost in costs]),
        _mean([cost.low for cost in costs]),
        _mean([cost.high for cost in costs]),
    )


def rest_of(whole: AreaFigure, part: AreaFigure) -> AreaFigure:
    """What the part leaves of the whole. The two were measured apart, so they err apart."""
    if not (whole.ratio and part.ratio):
        return AreaFigure(whole.area, 0)
    ratio = whole.ratio / part.ratio
    if not (whole.high and part.high):
        return AreaFigure(whole.area, whole.cases, ratio)
    reaches = math.log(whole.high / whole.ratio), math.log(part.high / part.ratio)
    reach = math.exp(math.hypot(*reaches))
    return AreaFigure(whole.area, whole.cases, ratio, ratio / reach, ratio * reach)


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value]
    return statistics.geometric_mean(known) if known and known == values else None
