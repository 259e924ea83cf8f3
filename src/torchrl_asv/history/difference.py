"""The one answer to "did it change?" for stored values: of steps, `asv compare` and the site."""

import math
from typing import NamedTuple

from ..stats.rule import DEFAULT_FLOOR, Verdict
from .timelines import Point

# A change is this many standard errors high, and no stored value is more precise than this.
STANDARD_ERRORS, LEAST_ERROR = 4, 0.008


class Band(NamedTuple):
    """The costs that a value cannot be told from. Two values differ when their bands lie apart."""

    least: float
    most: float


def least_change(
    error: float, standard_errors: float = STANDARD_ERRORS, floor: float = DEFAULT_FLOOR
) -> float:
    """The smallest log ratio that counts, where the ratio has this standard error."""
    return max(standard_errors * error, math.log(floor))


def band(
    point: Point, higher_is_better: bool, floor: float = DEFAULT_FLOOR, use_error: bool = True
) -> Band:
    """Each of two values reaches half of the way to the least change between them."""
    assert point.value is not None
    error = max(point.error or 0, LEAST_ERROR) if use_error else 0
    reach = math.exp(least_change(math.hypot(error, error), floor=floor) / 2)
    cost = -point.value if higher_is_better else point.value
    return Band(*sorted((cost / reach, cost * reach)))


def verdict(before: Band, after: Band) -> Verdict:
    if after.least > before.most:
        return Verdict.SLOWER
    return Verdict.FASTER if after.most < before.least else Verdict.SAME
