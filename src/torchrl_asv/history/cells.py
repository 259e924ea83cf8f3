"""What is stored of one case on one commit."""

import math
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

from ..stats.measures import Measure
from ..stats.rule import Verdict

State = Literal["ok", "failed", "skipped"]


class Reference(Struct, frozen=True, array_like=True):
    """The first Build stored for a series. Its recorded time sets the scale of the whole line."""

    commit: str
    tensordict: str
    seconds: Annotated[float, Meta(gt=0)]


class Check(Struct, frozen=True):
    """The verdict of fresh pairs on the commits after `since`, up to that of its cell."""

    verdict: Verdict
    # None stands for the series' previous point.
    since: str | None = None

    @property
    def question(self) -> object:
        return self.since


class MeasureCheck(Struct, frozen=True):
    """The verdict of fresh pairs on one measure, from the commit `since` to that of its cell."""

    measure: Measure
    since: str
    verdict: Verdict
    base: float
    head: float

    @property
    def question(self) -> object:
        return self.measure, self.since


Answer = TypeVar("Answer", bound=Check | MeasureCheck)


def joined(older: tuple[Answer, ...], newer: tuple[Answer, ...]) -> tuple[Answer, ...]:
    """Each verdict that a question has had, but `undecided` only while it has had no other."""
    answers = {(each.question, each.verdict): each for each in (*older, *newer)}.values()
    decided = {each.question for each in answers if each.verdict != Verdict.UNDECIDED}
    kept = [a for a in answers if a.verdict != Verdict.UNDECIDED or a.question not in decided]
    if set(kept) == set(newer):
        return newer
    # Of two verdicts on one question, readers take the last.
    return tuple(sorted(kept, key=lambda each: each.verdict == Verdict.SLOWER))


class Cell(Struct, kw_only=True):
    # None for a failure, and NaN for a skip.
    result: int | float | None = None
    # asv's other columns.
    stats_ci_99_a: float | None = None
    stats_ci_99_b: float | None = None
    stats_q_25: float | None = None
    stats_q_75: float | None = None
    stats_number: int | None = None
    stats_repeat: int | None = None
    samples: list[float] | None = None
    # The rest has no place in asv's format. docs/history.md describes each field.
    reference: Reference | None = None
    raw: float | None = None
    pairs: int | None = None
    reason: str = ""
    builds: int | None = None
    recipe: str = ""
    why: str = ""
    checks: tuple[Check, ...] = ()
    measures: tuple[MeasureCheck, ...] = ()

    @property
    def value(self) -> float | None:
        """The result, or None for a failure or a skip."""
        return self.result if self.result is not None and math.isfinite(self.result) else None

    @property
    def state(self) -> State:
        if self.result is None:
            return "failed"
        return "skipped" if self.value is None else "ok"

    def add_check(self, check: Check) -> None:
        self.checks = joined(self.checks, (check,))

    def add_measure(self, check: MeasureCheck) -> None:
        self.measures = joined(self.measures, (check,))
