"""What a search needs to know of one case on a range of commits, however that is found out."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from ..stats.rule import Judgement, Verdict

# A commit, by its place in the range; or a commit with the tensordict of another.
Point = int | tuple[int, int]


class Fault(StrEnum):
    BUILD = "does not build"
    FAIL = "fails"
    SKIP = "skips"


@dataclass(frozen=True)
class Problem:
    fault: Fault
    reason: str


class UnusableError(Exception):
    """A comparison is impossible, since a side gives no value."""


class Evidence(Protocol):
    wanted: Verdict

    @property
    def unusable(self) -> dict[int, Problem]:
        """The commits that were tried and gave no value."""

    def try_out(self, point: Point) -> Problem | None:
        """What keeps the case from giving a value there."""

    def identical(self, one: Point, other: Point) -> bool: ...

    def judge(self, base: Point, head: Point, least: int) -> Judgement:
        """From all the pairs of these points, after making up their number to `least`."""

    def decide(self, base: Point, head: Point) -> Judgement:
        """Measure until there is a verdict, or the pairs run out. The answer then stands."""

    def difference(self, base: Point, head: Point) -> float:
        """How much worse head is, in the case's own unit, for values that have no ratio."""


def changed(evidence: Evidence, base: Point, head: Point) -> bool:
    return evidence.decide(base, head).verdict == evidence.wanted


def sign(verdict: Verdict) -> int:
    """That of a change's log ratio, where above 1 is worse."""
    return 1 if verdict == Verdict.SLOWER else -1
