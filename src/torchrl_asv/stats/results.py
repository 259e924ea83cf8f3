"""Whether two processes' calls have given the same, but for rounding."""

import statistics
from collections.abc import Mapping, Sequence

from ..worker.protocol import Digest

Digests = Mapping[str, Digest]
# Values this near to nothing may be all rounding.
TINY = 1e-4


def first_difference(old: Digests, new: Digests, sides: Sequence[str]) -> str | None:
    """A value that only one side has counts where both have what holds it."""
    for key in (key for key in old if key in new):
        if old[key].shape != new[key].shape:
            return f"{key} has the shape {list(new[key].shape)}, and had {list(old[key].shape)}"
        if not _agree(old[key], new[key]):
            return f"{key} has other values"
    for these, others, side in ((old, new, sides[0]), (new, old, sides[1])):
        holders = {_holder(key) for key in others}
        for key in these:
            if key not in others and _holder(key) in holders and key.endswith(" in the result"):
                return f"only {side} has {key}"
    return None


def _holder(key: str) -> str:
    return key.rpartition(" in ")[2]


def _agree(old: Digest, new: Digest) -> bool:
    tolerance = max(old.tolerance, new.tolerance)
    usual = statistics.fmean([*old.sizes, *new.sizes] or [0]) + TINY
    return all(
        abs(one - other) <= tolerance * (size + usual) / 2
        for one, other, size in zip(old.sums, new.sums, old.sizes, strict=True)
    )
