"""What is measured of a case beside its own value, and how large a change of each must be."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from .rule import PAIRS_FOR_CHANGE, Judgement, Rule, Verdict
from .samples import Pair

KIB = 2**10
MIB = 2**20


class Measure(StrEnum):
    SETUP = "setup"
    IMPORT = "import"
    CPU = "cpu"
    DRIVER_CPU = "driver_cpu"
    MEMORY = "memory"
    P95 = "p95"
    PAGE_FAULTS = "page_faults"
    GARBAGE = "garbage"
    THREADS = "threads"
    GRAPH_BREAKS = "graph_breaks"
    RECOMPILES = "recompiles"
    FULL_HEAP = "full_heap"
    AGED = "aged"


@dataclass(frozen=True)
class Scale:
    """A change must exceed `floor` times the lower value, plus `least` in the measure's unit."""

    unit: str
    floor: float
    least: float = 0
    higher_is_better: bool = False
    # It rises when the case's own time does.
    follows_time: bool = False
    # It has no noise, so two processes that agree are as good as any number.
    exact: bool = False

    @property
    def offset(self) -> float:
        """Added to both sides, it turns the two parts of the floor into one ratio."""
        return self.least / (self.floor - 1)

    def shifted(self, pairs: Sequence[Pair]) -> list[Pair]:
        return [Pair(pair.base + self.offset, pair.head + self.offset) for pair in pairs]

    def worsening(self, base: float, head: float) -> float:
        """The ratio that the floor and trailers apply to. Above 1 is worse."""
        old, new = base + self.offset, head + self.offset
        if min(old, new) <= 0:  # a count that starts from nothing
            old, new = old + 1, new + 1
        return old / new if self.higher_is_better else new / old

    def least_rise(self, base: float) -> float:
        return base * (self.floor - 1) + self.least

    def rule(self, of_run: Rule) -> Rule:
        floor = self.floor if self.exact else max(self.floor, of_run.floor)
        return dataclasses.replace(of_run, floor=floor, margin=floor**2)

    def judge(self, of_run: Rule, pairs: Sequence[Pair]) -> Judgement:
        """Its ratio is of the shifted values. `plain_ratio` gives the one for readers."""
        if self.exact and len(pairs) > 1 and len(set(pairs)) == 1:
            pairs = [pairs[0]] * PAIRS_FOR_CHANGE
        judgement = self.rule(of_run).judge(self.shifted(pairs), None)
        return judgement.of_rate() if self.higher_is_better else judgement


ANY_RISE = 1.001
SCALES = {
    Measure.SETUP: Scale("seconds", 1.25, 0.025, follows_time=True),
    Measure.IMPORT: Scale("seconds", 1.15, 0.1),
    Measure.CPU: Scale("seconds", 1.2, 2e-6, follows_time=True),
    Measure.DRIVER_CPU: Scale("seconds", 1.2, 2e-6, follows_time=True),
    Measure.MEMORY: Scale("bytes", 1.25, 8 * MIB),
    Measure.P95: Scale("seconds", 1.5, 1e-4, follows_time=True),
    Measure.PAGE_FAULTS: Scale("count", 1.5, 512),
    Measure.GARBAGE: Scale("bytes", 1.5, 16 * KIB),
    Measure.THREADS: Scale("count", ANY_RISE, higher_is_better=True, exact=True),
    Measure.GRAPH_BREAKS: Scale("count", ANY_RISE, exact=True),
    Measure.RECOMPILES: Scale("count", ANY_RISE, exact=True),
    Measure.FULL_HEAP: Scale("seconds", 1.05),
    Measure.AGED: Scale("seconds", 1.05),
}
# One call of a `peakmem_` benchmark is the same work in every process, so less is a finding.
PEAKMEM_SCALE = Scale("bytes", 1.25, 256 * KIB)
# These are counted under dynamo, without a compiler.
TRACED = (Measure.GRAPH_BREAKS, Measure.RECOMPILES)
# A process counts these only when it is asked to look.
LOOKED_AT = (Measure.PAGE_FAULTS, Measure.GARBAGE)
# These repeat from process to process, so one look shows that they are the same.
COUNTED = (*TRACED, *LOOKED_AT, Measure.THREADS)


@dataclass
class Costs:
    """What one process paid, beside its loop's time."""

    # By measure.
    values: dict[str, float] = field(default_factory=dict)
    # By kind of witness, and then by the function, container or reason that it counts.
    witnesses: dict[str, dict[str, float]] = field(default_factory=dict)


def plain_ratio(verdict: Verdict, measure: Measure, pairs: Sequence[Pair]) -> Judgement:
    """The verdict, with the ratio and interval of the values as they were measured."""
    found = Rule(1).judge(pairs, None)
    return Judgement(verdict, found.ratio, found.low, found.high, SCALES[measure].higher_is_better)
