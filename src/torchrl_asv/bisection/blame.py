"""Tells TorchRL from tensordict, by giving one side of a step the other side's tensordict."""

import contextlib
from dataclasses import dataclass
from enum import StrEnum

from .bisect import Kind, Step
from .evidence import Evidence, Point, UnusableError, changed


class Package(StrEnum):
    TORCHRL = "torchrl"
    TENSORDICT = "tensordict"
    # Both differ between the sides, and swapping did not tell them apart.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Blame:
    step: Step
    package: Package
    # The two Builds that show the change and differ in nothing else.
    base: Point
    head: Point


def share_out(evidence: Evidence, step: Step) -> list[Blame]:
    """For a step whose sides have different tensordicts. Both packages may carry a change."""
    old, new = step.span
    new_tensordict, new_torchrl = (old, new), (new, old)
    if step.kind == Kind.BROKEN:
        alone = {Package.TENSORDICT: new_tensordict, Package.TORCHRL: new_torchrl}
        guilty = [package for package, point in alone.items() if evidence.try_out(point)]
        return [Blame(step, guilty[0] if len(guilty) == 1 else Package.UNKNOWN, old, new)]
    for crossed, first, second in (
        (new_tensordict, Package.TENSORDICT, Package.TORCHRL),
        (new_torchrl, Package.TORCHRL, Package.TENSORDICT),
    ):
        parts = [Blame(step, first, old, crossed), Blame(step, second, crossed, new)]
        with contextlib.suppress(UnusableError):
            if shown := [part for part in parts if changed(evidence, part.base, part.head)]:
                return shown
    return [Blame(step, Package.UNKNOWN, old, new)]
