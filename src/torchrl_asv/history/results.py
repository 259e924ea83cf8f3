"""One commit's stored results, as `asv show` and `asv compare` read them."""

from typing import NamedTuple

from .cells import Cell
from .timelines import Point


class Result(NamedTuple):
    point: Point
    unit: str
    higher_is_better: bool
    # Of the benchmark and of its recipe.
    version: tuple[str | None, str]
    cell: Cell


# One commit's results, by machine and environment, and then by case.
Results = dict[tuple[str, str], dict[str, Result]]
