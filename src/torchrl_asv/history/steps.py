"""Where a series moves to a new level, at once or slowly, by more than its noise can explain."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from asv.step_detect import solve_potts_approx

from ..stats.rule import SYSTEMATIC
from . import difference
from .difference import LEAST_ERROR, least_change
from .timelines import Point

# A step is listed when it is this many standard errors high: in a series of so few points, and of
# so many. Every point of every series is a try.
STANDARD_ERRORS, LENGTHS = (difference.STANDARD_ERRORS, 5), (4, 100)
# What a further level must save in the fit, in standard errors, to be considered at all.
LEVEL_COST = 3.5
# With fewer points, a series cannot show its own noise.
POINTS_FOR_NOISE = 8
# In a series this long, a stall now and then puts one point this far off, or two half as far.
POINTS_FOR_OUTLIERS, OUTLIER = 50, 1.2
# The median difference between neighbours, for normal noise of deviation 1.
MEDIAN_DIFFERENCE = 0.954


@dataclass(frozen=True)
class Level:
    points: Sequence[Point]
    value: float
    # Where a drift leads to this level, the points on the way.
    approach: Sequence[Point] = ()


def levels(points: Sequence[Point], timed: bool) -> list[list[Level]]:
    """For each reference that the series has had, its levels in order. Failures are passed over."""
    by_reference: dict[str, list[Point]] = {}
    for point in points:
        if point.value is not None:
            by_reference.setdefault(point.reference, []).append(point)
    return [_levels(run, timed and not reference) for reference, run in by_reference.items()]


def present(runs: Sequence[list[Level]]) -> list[Level]:
    """Of the result of `levels`, those with the reference that the series has now."""
    return max(runs, key=lambda run: run[-1].points[-1].revision.order, default=[])


def _levels(points: Sequence[Point], raw_times: bool) -> list[Level]:
    from . import drifts  # numpy is slow to import

    values = [point.value or 0 for point in points]
    if raw_times and len(points) < POINTS_FOR_NOISE:
        return [Level(points, statistics.median(values))]
    scale, positive = max(map(abs, values)) or 1, min(values) > 0
    logs = list(map(math.log, values)) if positive else [value / scale for value in values]
    noise = _noise(points, logs, raw_times)
    weights = [1 / max(noise, point.error or 0) for point in points]
    edges = _edges(logs, weights)
    ramps = drifts.among(logs, weights, edges) if positive and not raw_times else []
    inner = [e for e in edges[1:-1] if not any(r.first <= e <= r.last for r in ramps)]
    # Each gap holds the points between two levels, which a step has none of.
    gaps = sorted([*((edge, edge) for edge in inner), *((r.start + 1, r.end) for r in ramps)])
    bounds = [(0, 0), *gaps, (len(points), len(points))]
    return [
        Level(points[start:end], statistics.median(values[start:end]), points[before:start])
        for (before, start), (end, _) in itertools.pairwise(bounds)
    ]


def _noise(points: Sequence[Point], logs: Sequence[float], raw_times: bool) -> float:
    noise = LEAST_ERROR
    if len(logs) >= POINTS_FOR_NOISE:
        moves = [b - a for a, b in itertools.pairwise(logs)]
        trend = 0 if raw_times else statistics.median(sorted(moves, key=abs)[: len(moves) * 3 // 4])
        usual = statistics.median(abs(move - trend) for move in moves)
        # Raw times have no intervals to lean on.
        doubt = 1 + POINTS_FOR_NOISE / len(logs) if raw_times else 1
        noise = max(noise, usual / MEDIAN_DIFFERENCE * doubt)
    if known := [point.error for point in points if point.error]:
        # Releases lie far apart, and real steps between neighbours are no noise.
        noise = min(noise, max(LEAST_ERROR, 2 * statistics.median(known)))
    return noise


def _edges(logs: Sequence[float], weights: Sequence[float]) -> list[int]:
    """The first point of each level, and then the end."""
    edges = [0, *solve_potts_approx(logs, weights, LEVEL_COST)[0]]
    length = math.log(len(logs) / LENGTHS[0]) / math.log(LENGTHS[1] / LENGTHS[0])
    needed = STANDARD_ERRORS[0] + min(1, max(0, length)) * (STANDARD_ERRORS[1] - STANDARD_ERRORS[0])

    def fit(start: int, end: int) -> tuple[float, float]:
        """The level of these points, and its variance."""
        precision = math.fsum(weight**2 for weight in weights[start:end])
        loss = math.pi / 2 if end - start > 2 else 1
        return statistics.median(logs[start:end]), loss / precision

    def margin(before: tuple[float, float], after: tuple[float, float]) -> float:
        """1 or more for a step that is beyond both chance and the floor."""
        error = math.sqrt(before[1] + after[1] + SYSTEMATIC**2)
        return abs(after[0] - before[0]) / least_change(error, needed)

    fits = [fit(*span) for span in itertools.pairwise(edges)]
    while len(fits) > 1:
        least, index = min((margin(*pair), i) for i, pair in enumerate(itertools.pairwise(fits)))
        if least >= 1:
            break
        del edges[index + 1]
        fits[index : index + 2] = [fit(edges[index], edges[index + 1])]
    index = 1
    while len(logs) >= POINTS_FOR_OUTLIERS and index < len(fits) - 1:
        before, (level, _), after = fits[index - 1 : index + 2]
        width = edges[index + 1] - edges[index]
        is_stall = width < 3 and abs(level - before[0]) * width < math.log(OUTLIER)
        if is_stall and margin(before, after) < 1:
            del edges[index : index + 2]
            fits[index - 1 : index + 2] = [fit(edges[index - 1], edges[index])]
        else:
            index += 1
    for index, ((old, _), (new, _)) in enumerate(itertools.pairwise(fits), 1):
        # Merging levels leaves an edge where it was. It goes to where the points change sides.
        places = range(edges[index - 1], edges[index + 1] - 1)
        sides = ((logs[n] - (old + new) / 2) / (new - old) for n in places)
        costs = itertools.accumulate(
            max(-1, min(side, 1)) * weights[n] ** 2 for n, side in zip(places, sides, strict=True)
        )
        edges[index] = min(zip(costs, places, strict=True))[1] + 1
    return edges
