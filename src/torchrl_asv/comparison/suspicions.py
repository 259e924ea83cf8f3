"""Which other costs of a case look worse on head, from the pairs that timed it."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from ..engine.sampler import Measurement
from ..stats.measures import MEASURES, Measure, Source, Witness
from ..stats.rule import DEFAULT_MARGIN, Rule, Verdict
from ..stats.samples import Pair
from ..worker.protocol import Sign

LISTED_CAUSES = 2


@dataclass(frozen=True)
class Suspicion:
    measure: Measure
    # How much worse its values are. None where only a witness has risen.
    worsening: float | None

    @property
    def looks_worse(self) -> bool:
        return (self.worsening or 1) > 1

    @property
    def is_gain(self) -> bool:
        return (self.worsening or 1) < 1


def pairs_of(measurement: Measurement, measure: Measure) -> list[Pair]:
    if measurement.case.floor:  # a test answers only for its time, and only beyond that floor
        return []
    return [
        Pair(base.values[measure], head.values[measure])
        for base, head in measurement.costs
        if measure in base.values and measure in head.values
    ]


def worsening(measurement: Measurement, measure: Measure) -> float:
    """That of the middle pair, so that one stall is no suspicion."""
    ratios = [
        measurement.case.row_of(measure).worsening(p.base, p.head)
        for p in pairs_of(measurement, measure)
    ]
    return statistics.median_low(ratios or [1])


def follows_time(measurement: Measurement, measure: Measure) -> bool:
    """Whether the case's own time has moved the same way as the measure, and about as far."""
    row, judgement = measurement.case.row_of(measure), measurement.judgement
    if not (row.follows_time and measurement.case.is_a_time and judgement.large):
        return False
    ratio, size = judgement.ratio or 1, worsening(measurement, measure)
    if ratio > 1:
        return 1 / row.floor <= size <= ratio * row.floor
    return ratio / row.floor <= size <= row.floor


def repeats_time(own: Measurement, fresh: Measurement) -> bool:
    """Whether a call is slower anyway, and no more so under the measure's conditions."""
    row, plain = fresh.task.row, own.judgement
    if not (row and row.source == Source.LOOP and plain.verdict == Verdict.SLOWER):
        return False
    return (fresh.judgement.ratio or math.inf) <= (plain.ratio or 1) * row.floor


def suspicions(measurement: Measurement, rule: Rule) -> Iterator[Suspicion]:
    for measure in Measure:
        row, size = measurement.case.row_of(measure), worsening(measurement, measure)
        if size > row.rule(rule).floor and _matters(measurement, measure):
            yield Suspicion(measure, size)
        elif any(_alarms(measurement, witness) for witness in row.witnesses):
            yield Suspicion(measure, None)


def gains(measurement: Measurement, rule: Rule) -> Iterator[Suspicion]:
    """The measures that look better on head."""
    for measure in Measure:
        row = measurement.case.row_of(measure)
        ratios = [row.worsening(pair.base, pair.head) for pair in pairs_of(measurement, measure)]
        size = statistics.median_high(ratios or [1])
        if 1 / size > row.rule(rule).floor and _matters(measurement, measure):
            yield Suspicion(measure, size)


def causes(measurement: Measurement, measure: Measure) -> list[str]:
    lines = []
    for witness in MEASURES[measure].witnesses:
        rises = _rises(measurement, witness.sign)
        largest = sorted(rises, key=rises.__getitem__, reverse=True)[:LISTED_CAUSES]
        lines += [witness.words.format(name=name, rise=rises[name]) for name in largest]
    return lines


def outlook(fresh: Measurement) -> list[str]:
    """Where time ran out before a loop had aged by all its calls: what the rest would add."""
    row = fresh.task.row
    calls = statistics.median(head.calls for _, head in fresh.costs)
    if not row or row.source != Source.LOOP or calls >= (most := row.use[0]):
        return []
    later = 1 + ((fresh.judgement.ratio or 1) - 1) * most / calls
    return [f"that is after {calls:,.0f} calls; at this rate, {later:.1f}x after {most:,}"]


def _alarms(measurement: Measurement, witness: Witness) -> bool:
    rises = _rises(measurement, witness.sign).values()
    return witness.alarm is not None and any(rise > witness.alarm for rise in rises)


def _matters(measurement: Measurement, measure: Measure) -> bool:
    if seconds_each := MEASURES[measure].seconds_each:
        more = max(abs(pair.head - pair.base) for pair in pairs_of(measurement, measure))
        seconds = statistics.median(pair.base for pair in measurement.pairs)
        return more * seconds_each > seconds * (DEFAULT_MARGIN - 1)
    return not follows_time(measurement, measure)


def _rises(measurement: Measurement, sign: Sign) -> dict[str, float]:
    """By how much each name's count is higher on head, if it is half as high again or more."""
    looks = [sides for sides in measurement.costs if all(sign in s.signs for s in sides)]
    rises: dict[str, float] = {}
    for base, head in looks:
        old, new = base.signs[sign], head.signs[sign]
        if sum(new.values()) <= sum(old.values()):  # at most a name has changed
            continue
        for name, number in new.items():
            if number > 1.5 * max(0, old.get(name, 0)):
                rises[name] = max(rises.get(name, 0), number - max(0, old.get(name, 0)))
    return rises
