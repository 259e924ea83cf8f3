"""A slowdown that a commit declares to be intended."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Acceptance:
    commit: str
    cases: frozenset[str]
    percent: float
    reason: str

    def covers(self, ratio: float | None) -> bool:
        return ratio is not None and ratio <= 1 + self.percent / 100 + 1e-9

    def __str__(self) -> str:
        return f"up to {self.percent:g}% by {self.commit[:8]}: {self.reason}"


def for_case(acceptances: Iterable[Acceptance], name: str) -> Acceptance | None:
    """The most generous."""
    return max((a for a in acceptances if name in a.cases), key=lambda a: a.percent, default=None)


def covers(acceptances: Iterable[Acceptance], name: str, ratio: float | None) -> bool:
    found = for_case(acceptances, name)
    return found is not None and found.covers(ratio)
