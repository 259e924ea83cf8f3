"""What one try at a pair gives: values, or the ways in which a side gives none."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..stats.samples import Pair
from ..suite.tasks import Task
from ..worker.protocol import Costs, Digest, PerCall

BASE, HEAD = 0, 1


class NotMeasuredError(Exception):
    """The message is a one-line reason; `output` is the end of what the case printed."""

    output = ""
    verb = "fails"


class SkippedError(NotMeasuredError):
    """The benchmark declined to run, for a stated reason."""

    verb = "skips"


class FailedError(NotMeasuredError):
    """It raised or crashed."""


class TimedOutError(FailedError):
    pass


class MachineFaultError(FailedError):
    """The disk or the memory ran out. It says nothing about the commit."""


class KilledError(MachineFaultError):
    """By a signal from outside. The kernel sends one when memory runs out."""


Problems = Sequence[NotMeasuredError | None]


@dataclass
class Outcome:
    """Its lists hold base, then head."""

    task: Task
    pair: Pair | None = None
    problems: list[NotMeasuredError | None] = field(default_factory=lambda: [None, None])
    outputs: list[str] = field(default_factory=lambda: ["", ""])
    seconds: float = 0
    round_number: int = 0
    costs: list[Costs] = field(default_factory=list)
    digests: Sequence[dict[str, Digest]] = ()
    per_call: Sequence[PerCall | None] = (None, None)
    # Whether its `setup` started threads or processes.
    concurrent: bool = False


def describe(problems: Problems, sides: Sequence[str] = ("base", "head")) -> str:
    base, head = (problem and f"{problem.verb}: {problem}" for problem in problems)
    if base == head:
        return f"each side {base}"
    return "; ".join(
        f"{side} {text}" for side, text in zip(sides, (base, head), strict=True) if text
    )
