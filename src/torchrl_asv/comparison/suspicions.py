"""Which other costs of a case look worse on head, from the pairs that timed it."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from ..engine.costs import USE
from ..engine.sampler import Measurement
from ..stats.measures import KIB, Measure
from ..stats.rule import DEFAULT_MARGIN, Rule
from ..stats.samples import Pair

# About what a page fault costs. Further ones matter when they would add a margin's worth of time.
FAULT_SECONDS = 1e-6
# For each kind of witness: by how much it must rise, and the measures that then show its cost.
WITNESSES = {
    "collections": (0, (Measure.FULL_HEAP,)),
    "setup collections": (0, (Measure.SETUP,)),
    "growth": (0.1, (Measure.AGED,)),
    "kept": (4 * KIB, (Measure.MEMORY,)),
}
# What explains each measure, and in which words.
CAUSES = {
    Measure.IMPORT: {"imports": "{name} imports {rise:.0f} more modules"},
    Measure.SETUP: {
        "late imports": "{name} imports {rise:.0f} more modules",
        "setup collections": "{name} calls gc.collect",
    },
    Measure.THREADS: {"thread setters": "{name} calls torch.set_num_threads"},
    Measure.FULL_HEAP: {"collections": "{name} calls gc.collect, {rise:.2g} times for a call"},
    Measure.AGED: {"growth": "{name} grows by {rise:.2g} with each call"},
    Measure.MEMORY: {
        "kept": "each call keeps {rise:,.0f} more bytes",
        "growth": "{name} grows by {rise:.2g} with each call",
    },
    Measure.GRAPH_BREAKS: {"graph breaks": "{name}"},
    Measure.RECOMPILES: {"recompiles": "{name} is compiled again"},
}
LISTED_CAUSES = 2


@dataclass(frozen=True)
class Suspicion:
    measurement: Measurement
    measure: Measure
    # How much worse its values are. None where only a witness has risen.
    worsening: float | None

    @property
    def looks_worse(self) -> bool:
        return (self.worsening or 1) > 1


def pairs_of(measurement: Measurement, measure: Measure) -> list[Pair]:
    return [
        Pair(base.values[measure], head.values[measure])
        for base, head in measurement.costs
        if measure in base.values and measure in head.values
    ]


def worsening(measurement: Measurement, measure: Measure) -> float:
    """That of the middle pair, so that one stall is no suspicion."""
    ratios = [
        measurement.case.scale(measure).worsening(p.base, p.head)
        for p in pairs_of(measurement, measure)
    ]
    return statistics.median_low(ratios or [1])


def follows_time(measurement: Measurement, measure: Measure) -> bool:
    """Whether the case's own time has moved the same way as the measure, and about as far."""
    scale, judgement = measurement.case.scale(measure), measurement.judgement
    if not (scale.follows_time and measurement.case.is_a_time and judgement.large):
        return False
    ratio, size = judgement.ratio or 1, worsening(measurement, measure)
    if ratio > 1:
        return 1 / scale.floor <= size <= ratio * scale.floor
    return ratio / scale.floor <= size <= scale.floor


def suspicions(measurement: Measurement, rule: Rule) -> Iterator[Suspicion]:
    witnessed = {
        measure
        for kind, (least, measures) in WITNESSES.items()
        if any(rise > least for rise in _rises(measurement, kind).values())
        for measure in measures
    }
    for measure in Measure:
        scale, size = measurement.case.scale(measure), worsening(measurement, measure)
        if size > scale.rule(rule).floor and _matters(measurement, measure):
            yield Suspicion(measurement, measure, size)
        elif measure in witnessed:
            yield Suspicion(measurement, measure, None)


def gains(measurement: Measurement, rule: Rule) -> Iterator[Suspicion]:
    """The measures that look better on head."""
    for measure in Measure:
        scale, size = measurement.case.scale(measure), worsening(measurement, measure)
        if 1 / size > scale.rule(rule).floor and _matters(measurement, measure):
            yield Suspicion(measurement, measure, size)


def causes(measurement: Measurement, measure: Measure) -> list[str]:
    lines = []
    for kind, words in CAUSES.get(measure, {}).items():
        rises = _rises(measurement, kind)
        largest = sorted(rises, key=rises.__getitem__, reverse=True)[:LISTED_CAUSES]
        lines += [words.format(name=name, rise=rises[name]) for name in largest]
    return lines


def outlook(aged: Measurement, ratio: float) -> list[str]:
    """Where time ran out before a case had made all its calls: what the rest would add."""
    calls = statistics.median(head.witnesses["age"]["calls"] for _, head in aged.costs)
    if calls >= (most := USE[Measure.AGED][0]):
        return []
    later = 1 + (ratio - 1) * most / calls
    return [f"that is after {calls:,.0f} calls; at this rate, {later:.1f}x after {most:,}"]


def _matters(measurement: Measurement, measure: Measure) -> bool:
    if measure == Measure.PAGE_FAULTS:
        faults = max(abs(pair.head - pair.base) for pair in pairs_of(measurement, measure))
        seconds = statistics.median(pair.base for pair in measurement.pairs)
        return faults * FAULT_SECONDS > seconds * (DEFAULT_MARGIN - 1)
    return not follows_time(measurement, measure)


def _rises(measurement: Measurement, kind: str) -> dict[str, float]:
    """By how much each name's count is higher on head, if it is half as high again or more."""
    looks = [sides for sides in measurement.costs if all(kind in s.witnesses for s in sides)]
    rises: dict[str, float] = {}
    for base, head in looks:
        old, new = base.witnesses[kind], head.witnesses[kind]
        if sum(new.values()) <= sum(old.values()):  # at most a name has changed
            continue
        for name, number in new.items():
            if number > 1.5 * max(0, old.get(name, 0)):
                rises[name] = max(rises.get(name, 0), number - max(0, old.get(name, 0)))
    return rises
