"""What one fresh pair of processes says about a case."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Block:
    """Four slices in the order A B B A, as seconds per call. Linear drift cancels within it."""

    base: tuple[float, float]
    head: tuple[float, float]


@dataclass(frozen=True)
class Pair:
    base: float
    head: float
    # The variance of log(head / base) that the scatter within this pair accounts for.
    variance: float = 0.0


def summarize(blocks: Sequence[Block]) -> Pair:
    """Means over whole blocks. A median would hide a rare slow call, and favour the warm side."""
    base = statistics.fmean(seconds for block in blocks for seconds in block.base)
    head = statistics.fmean(seconds for block in blocks for seconds in block.head)
    if min(base, head) <= 0:
        return Pair(base, head)
    if len(blocks) == 1:
        parts = list(zip(blocks[0].base, blocks[0].head, strict=True))
    else:
        parts = [(sum(block.base) / 2, sum(block.head) / 2) for block in blocks]
    squares = math.fsum((new / head - old / base) ** 2 for old, new in parts)
    return Pair(base, head, squares / (len(parts) - 1) / len(parts))
