"""Where a series steps to a new level by more than its noise can explain."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from asv.step_detect import solve_potts_approx

from ..stats.rule import DEFAULT_FLOOR, SYSTEMATIC
from .timelines import Point

# A step is listed when it is this many standard errors high. Every point of every series is a try.
STANDARD_ERRORS = 5
# What a further level must save in the fit, in standard errors, to be considered at all.
LEVEL_COST = 3.5
LEAST_ERROR = 0.008
# With fewer points, a series cannot show its own noise.
POINTS_FOR_NOISE = 8
# The median difference between neighbours, for normal noise of deviation 1.
MEDIAN_DIFFERENCE = 0.954


@dataclass(frozen=True)
class Level:
    points: Sequence[Point]
    value: float


def levels(points: Sequence[Point], timed: bool) -> list[list[Level]]:
    """For each reference that the series has had, its levels in order. Failures are passed over."""
    by_reference: dict[str, list[Point]] = {}
    for point in points:
        if point.value is not None:
            by_reference.setdefault(point.reference, []).append(point)
    return [_levels(run, timed and not reference) for reference, run in by_reference.items()]


def _levels(points: Sequence[Point], raw_times: bool) -> list[Level]:
    values = [point.value or 0 for point in points]
    scale = max(map(abs, values)) or 1
    logs = list(map(math.log, values)) if min(values) > 0 else [value / scale for value in values]
    noise = LEAST_ERROR
    if len(logs) >= POINTS_FOR_NOISE:
        usual = statistics.median(abs(b - a) for a, b in itertools.pairwise(logs))
        doubt = 1 + POINTS_FOR_NOISE / len(logs) * raw_times  # they have no intervals to lean on
        noise = max(noise, usual / MEDIAN_DIFFERENCE * doubt)
    elif raw_times:
        return [Level(points, statistics.median(values))]
    known = [point.error for point in points if point.error]
    if known:  # releases lie far apart, and real steps between neighbours are no noise
        noise = min(noise, max(LEAST_ERROR, 2 * statistics.median(known)))
    weights = [1 / max(noise, point.error or 0) for point in points]
    edges = [0, *solve_potts_approx(logs, weights, LEVEL_COST)[0]]

    def fit(start: int, end: int) -> tuple[float, float]:
        """The level of these points, and its variance."""
        precision = math.fsum(weight**2 for weight in weights[start:end])
        return statistics.median(logs[start:end]), (
            math.pi / 2 if end - start > 2 else 1
        ) / precision

    fits = [fit(*span) for span in itertools.pairwise(edges)]
    while len(fits) > 1:
        margin, index = min((_margin(*pair), i) for i, pair in enumerate(itertools.pairwise(fits)))
        if margin >= 1:
            break
        del edges[index + 1]
        fits[index : index + 2] = [fit(edges[index], edges[index + 1])]
    return [
        Level(points[a:b], statistics.median(values[a:b])) for a, b in itertools.pairwise(edges)
    ]


def _margin(before: tuple[float, float], after: tuple[float, float]) -> float:
    """1 or more for a step that is beyond both chance and the floor."""
    error = math.sqrt(before[1] + after[1] + SYSTEMATIC**2)
    return abs(after[0] - before[0]) / max(STANDARD_ERRORS * error, math.log(DEFAULT_FLOOR))
