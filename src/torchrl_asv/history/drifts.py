"""Which runs of steps are really one slow change: a ramp between two levels fits them better."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..stats.rule import DEFAULT_FLOOR

# A ramp has at least this many moves, and each is below the floor.
FEWEST_MOVES = 4
# In squared standard errors: what a ramp must save against one step, and what a further step costs.
RAMP_COST, STEP_COST = 12, 10
# A point counts as no further than this many standard errors from its neighbours.
OUTLIER_ERRORS = 3
# A ramp's ends are sought at each of so many points around a step, and at so many beyond.
NEAR, FAR = 25, 30
MOST_STEPS = 40


class Ramp(NamedTuple):
    # The last point of the old level, and the first of the new one.
    start: int
    end: int
    # The edges that it replaces.
    first: int
    last: int


def among(logs: Sequence[float], weights: Sequence[float], edges: Sequence[int]) -> list[Ramp]:
    """`edges` are the first point of each level, and then the end."""
    if len(edges) < 3 or len(logs) <= FEWEST_MOVES:
        return []
    series = _Series(logs, weights)
    means = [series.mean(*span) for span in itertools.pairwise(edges)]
    ramps: list[Ramp] = []
    for _, group in itertools.groupby(range(1, len(means)), lambda n: means[n] > means[n - 1]):
        run = list(group)
        for found in _in_run(series, edges, run[0], run[-1]):
            if not ramps or ramps[-1].end <= found.start:
                ramps.append(found)
    return ramps


def _in_run(series: "_Series", edges: Sequence[int], low: int, high: int) -> list[Ramp]:
    """Among the edges from `low` to `high`, which all lead the same way."""
    best: tuple[float, int, int, Ramp] | None = None
    for first, last in itertools.combinations_with_replacement(range(low, high + 1), 2):
        if high - low > MOST_STEPS and (first, last) != (low, high):
            continue
        spans = list(itertools.pairwise(edges[first - 1 : last + 2]))
        steps = sum(series.scatter(*span) for span in spans) + STEP_COST * (last - first)
        cost, start, end = series.ramp(spans[0], spans[-1])
        if (gain := steps - cost - RAMP_COST) > (best[0] if best else 0):
            best = gain, first, last, Ramp(start, end, edges[first], edges[last])
    if not best:
        return []
    _, first, last, ramp = best
    return [*_in_run(series, edges, low, first - 1), ramp, *_in_run(series, edges, last + 1, high)]


class _Series:
    """Weighted least squares over any span, from running sums."""

    def __init__(self, logs: Sequence[float], weights: Sequence[float]) -> None:
        y, error = np.array(logs) - logs[0], 1 / np.array(weights)
        padded = np.pad(y, 1, mode="edge")
        middle = np.median([padded[:-2], y, padded[2:]], axis=0)
        y = middle + np.clip(y - middle, -OUTLIER_ERRORS * error, OUTLIER_ERRORS * error)
        w, x = error**-2, np.arange(len(y))
        terms = [w, w * y, w * y * y, w * x, w * x * x, w * x * y]
        self._sums = np.pad(np.cumsum(terms, axis=1), ((0, 0), (1, 0)))

    def mean(self, start: int, end: int) -> float:
        w, wy = self._sums[:2, end] - self._sums[:2, start]
        return wy / w

    def scatter(self, start: int, end: int) -> float:
        w, wy, wyy = self._sums[:3, end] - self._sums[:3, start]
        return wyy - wy * wy / w

    def ramp(self, old: tuple[int, int], new: tuple[int, int]) -> tuple[float, int, int]:
        """The scatter around the best ramp from within one level into the other, and its ends."""
        a = _places(old[0], old[1] - 1, old[1] - NEAR)[:, None]
        b = _places(new[0], new[1] - 1, new[0])[None, :]
        sums, length = self._sums, b - a
        w, wy, wyy = sums[:3, new[1]] - sums[:3, old[0]]
        rw, rwy, _, rwx, rwxx, rwxy = sums[:, b] - sums[:, a]
        tail = sums[0, new[1]] - sums[0, b]
        tail_y = sums[1, new[1]] - sums[1, b]
        # The regressor u is 0 up to a, 1 from b on, and linear between.
        wu = (rwx - a * rw) / length + tail
        wuu = (rwxx - 2 * a * rwx + a * a * rw) / length**2 + tail
        wuy = (rwxy - a * rwy) / length + tail_y
        covariance = wuy - wu * wy / w
        rise = covariance / (wuu - wu * wu / w)
        slow = (length >= FEWEST_MOVES) & (abs(rise) < math.log(DEFAULT_FLOOR) * length)
        costs = np.where(slow, wyy - wy * wy / w - rise * covariance, np.inf)
        row, column = np.unravel_index(costs.argmin(), costs.shape)
        return float(costs[row, column]), int(a[row, 0]), int(b[0, column])


def _places(first: int, last: int, near: int) -> np.ndarray:
    close = np.clip(np.arange(near, near + NEAR), first, last)
    return np.unique(np.concatenate([close, np.linspace(first, last, FAR).astype(int)]))
