"""The decision rule. docs/method.md explains it; the constants here are its whole tuning."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from .samples import Pair

DEFAULT_FLOOR = 1.03
SAME_WITHIN = 1.05
RUN_ERROR_RATE = 0.02
# The chance, at one look, of calling a change at the margin `same`.
MISS_RATE = 0.005
MOST_PAIRS = 16
MOST_PAIRS_BEYOND_FLOOR = 32
# A time that is still open after `MOST_PAIRS` has outliers. A change is then judged without this
# share of the pairs at each end.
TRIMMED_SHARE = 0.2
PAIRS_FOR_SAME = 2
PAIRS_FOR_CHANGE = 4
# An error that is the same in every pair, so that no number of pairs removes it.
SYSTEMATIC = 0.005
# How far fresh processes differ, until a run has its own data, and how many cases that counts as.
PROCESS_SPREAD = 0.015
PROCESS_SPREAD_WEIGHT = 10
# A case with more than this many times the usual variance is wild: it does not raise the others'
# further, and their experience says nothing about it.
WILD_FACTOR = 16
# How many pairs the other cases' experience counts as, beside a case's own.
POOL_WEIGHT = 6


class Verdict(StrEnum):
    BROKEN = "broken"
    FAILED = "failed"
    SLOWER = "slower"
    FASTER = "faster"
    UNDECIDED = "undecided"
    SAME = "same"
    NEW = "new"
    SKIPPED = "skipped"


CHANGES = (Verdict.SLOWER, Verdict.FASTER)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    # Head over base, with its 95% interval. None where there is no such ratio.
    ratio: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def suspicious(self) -> bool:
        """Whether it looks like a change, proven or not."""
        if self.low is None or self.high is None:
            return False
        return self._beyond_floor and not self.low <= 1 <= self.high

    @property
    def most_pairs(self) -> int:
        return MOST_PAIRS_BEYOND_FLOOR if self._beyond_floor else MOST_PAIRS

    @property
    def _beyond_floor(self) -> bool:
        return abs(math.log(self.ratio or 1)) > math.log(DEFAULT_FLOOR)


def process_variance(timed: Iterable[Sequence[Pair]]) -> float:
    """The variance that fresh processes add to a log ratio, pooled over a run's timed cases."""
    # Each case counts once: the noisy ones get the most pairs, and would speak for all.
    excesses = _excesses(timed) + [PROCESS_SPREAD**2] * PROCESS_SPREAD_WEIGHT
    limit = WILD_FACTOR * statistics.median(map(abs, excesses))
    return max(statistics.fmean(max(-limit, min(e, limit)) for e in excesses), SYSTEMATIC**2)


@dataclass(frozen=True)
class Rule:
    cases: int
    floor: float = DEFAULT_FLOOR
    # How many times a case may be judged. The run's error rate is shared among cases and looks.
    looks: int = MOST_PAIRS_BEYOND_FLOOR - PAIRS_FOR_CHANGE + 1
    # Of the intervals. It has no part in a verdict.
    confidence: float = 0.95

    @property
    def margin(self) -> float:
        """The change that `same` rules out."""
        return max(SAME_WITHIN, self.floor)

    def judge(
        self, pairs: Sequence[Pair], pooled: float | None, family: Iterable[Sequence[Pair]] = ()
    ) -> Judgement:
        """`pooled` is the run's `process_variance`; None for a value that is not a time.

        `family` holds the pairs of the benchmark's other cases.
        """
        if not pairs:
            return Judgement(Verdict.UNDECIDED)
        if not _positive(pairs):
            scale = statistics.fmean(max(abs(pair.base), abs(pair.head)) for pair in pairs) or 1
            shifts = [(pair.head - pair.base) / scale for pair in pairs]
            return Judgement(self._judge(shifts, None, exact=_exact(pairs)).verdict)
        if pooled is None:
            return self._judge(_logs(pairs), None, exact=_exact(pairs))
        logs, within = _logs(pairs), statistics.fmean(pair.variance for pair in pairs)
        wild = WILD_FACTOR * (pooled + within)
        if len(logs) > 1 and _variance(logs) > wild:
            return self._judge_time(logs, None)
        judgement = self._judge_time(logs, pooled + within)
        # A few pairs of a wild case can agree by chance. Its relatives give it away.
        relatives = statistics.median_high(_excesses(family) or [0])
        if judgement.verdict in CHANGES and relatives > wild:
            return self._judge_time(logs, relatives + within)
        return judgement

    def _judge_time(self, logs: Sequence[float], expected: float | None) -> Judgement:
        """All pairs must agree with what the middle ones say, since a rare slow call is real."""
        whole = self._judge(logs, expected, exact=False)
        if len(logs) <= MOST_PAIRS or whole.verdict == Verdict.SAME:
            return whole
        middle = self._judge(logs, expected, exact=False, cut=int(len(logs) * TRIMMED_SHARE))
        direction = 1 if (middle.ratio or 1) > 1 else -1
        agreed = direction * statistics.fmean(logs) > math.log(self.floor)
        if agreed and (middle.verdict in CHANGES or middle.suspicious):
            return middle
        return replace(whole, verdict=Verdict.UNDECIDED)

    def _judge(
        self, logs: Sequence[float], expected: float | None, exact: bool, cut: int = 0
    ) -> Judgement:
        """A t test. With `cut` values left out at each end, it is Tukey and McLaughlin's."""
        from scipy.special import stdtrit  # half of the start-up of a command that judges nothing

        kept = sorted(logs)[cut : len(logs) - cut]
        count, mean = len(kept), statistics.fmean(kept)
        borrowed = 0 if expected is None else POOL_WEIGHT
        freedom = borrowed + count - 1
        if not freedom:
            return Judgement(Verdict.UNDECIDED, math.exp(mean))
        clipped = [*kept, *[kept[0], kept[-1]] * cut]
        centre = statistics.fmean(clipped)
        squares = borrowed * (expected or 0) + math.fsum((log - centre) ** 2 for log in clipped)
        random = squares / freedom / count
        systematic = 0 if exact else SYSTEMATIC**2

        def reach(tail: float) -> float:
            """How far from the truth the mean may be, but for a chance of `tail` on either side."""
            by_chance = -float(stdtrit(freedom, tail)) * math.sqrt(random)
            by_bias = -statistics.NormalDist().inv_cdf(tail) * math.sqrt(systematic)
            return math.hypot(by_chance, by_bias)

        size = abs(mean)
        # A floor above the default moves "no change" out with it.
        unchanged = max(0, math.log(self.floor / DEFAULT_FLOOR))
        tail = RUN_ERROR_RATE / 2 / self.cases / self.looks
        if size > math.log(self.floor) and size - reach(tail) > unchanged:
            change = Verdict.SLOWER if mean > 0 else Verdict.FASTER
            verdict = change if count >= PAIRS_FOR_CHANGE else Verdict.UNDECIDED
        elif (
            count >= PAIRS_FOR_SAME
            and size <= math.log(max(self.floor, DEFAULT_FLOOR))
            and size + reach(MISS_RATE) <= math.log(self.margin)
        ):
            verdict = Verdict.SAME
        else:
            verdict = Verdict.UNDECIDED
        half = min(reach((1 - self.confidence) / 2), 100)
        return Judgement(verdict, math.exp(mean), math.exp(mean - half), math.exp(mean + half))


def _excesses(cases: Iterable[Sequence[Pair]]) -> list[float]:
    """For each case that can tell, its variance between pairs less that within them."""
    return [
        _variance(_logs(pairs)) - statistics.fmean(pair.variance for pair in pairs)
        for pairs in cases
        if len(pairs) > 1 and _positive(pairs)
    ]


def _variance(values: Sequence[float]) -> float:
    """`statistics.variance` is slow, and a run calls this for every case at each look."""
    mean = statistics.fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _positive(pairs: Sequence[Pair]) -> bool:
    return all(pair.base > 0 and pair.head > 0 for pair in pairs)


def _exact(pairs: Sequence[Pair]) -> bool:
    return len({(pair.base, pair.head) for pair in pairs}) == 1


def _logs(pairs: Sequence[Pair]) -> list[float]:
    return [math.log(pair.head / pair.base) for pair in pairs]
