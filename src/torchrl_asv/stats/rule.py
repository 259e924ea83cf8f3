"""The decision rule. docs/judging.md explains it; the constants here are its whole tuning."""

import functools
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from .direction import cost_ratio
from .samples import Pair

DEFAULT_FLOOR, DEFAULT_MARGIN = 1.03, 1.05
RUN_ERROR_RATE = 0.02
# With more than this share of the cases that can run undecided or failed, a run is no answer.
UNKNOWN_SHARE = 0.1
PAIRS_FOR_SAME, PAIRS_FOR_CHANGE = 2, 4
PAIRS_FOR_GIVING_UP = 8
# The run's error rate is shared among its cases, and among this many looks at each.
LOOKS = 29
# With more pairs than this, a change is judged without this share of them at each end.
TRIM_AFTER, TRIMMED_SHARE = 16, 0.2
# An error that is the same in every pair, so that no number of pairs removes it.
SYSTEMATIC = 0.005
# How far fresh processes differ, until a run has its own data, and how many cases that counts as.
PROCESS_SPREAD, PROCESS_SPREAD_WEIGHT = 0.015, 10
# A case with more than this many times the usual variance is an outlier: it does not raise the
# others' further, and their experience says nothing about it.
OUTLIER_FACTOR = 16
# How many pairs the other cases' experience counts as, beside a case's own.
POOL_WEIGHT = 6
# For `same`, the 98% interval must lie within the margin.
SAME_TAIL = 0.01
# A few pairs of a noisy case can look quiet, so each verdict must also hold with next to nothing
# borrowed. For `same`: the variance that is, its weight, and the chance of a miss at one look.
SAME_PRIOR, SAME_MISS_RATE = (0.0105**2, 2), 0.002
# The same for `not_slower`. Its misses come on top of those, so it is far stricter.
NOT_SLOWER_MISS_RATE = 0.00005
# For a change: the chance of a false alarm at one look, shared among the cases that may be noisy.
# A few cases have little to pool, so each of them gets a smaller share.
NOISY_ERROR_RATE = 0.001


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
    # Then a ratio under 1 is `slower`.
    higher_is_better: bool = False
    # It is undecided, and a slowdown of the margin is ruled out.
    not_slower: bool = False

    def of_rate(self) -> "Judgement":
        """The rule's judgement, for a value of which more is better."""
        swapped = {Verdict.SLOWER: Verdict.FASTER, Verdict.FASTER: Verdict.SLOWER}
        verdict = swapped.get(self.verdict, self.verdict)
        return replace(self, verdict=verdict, higher_is_better=True, not_slower=False)

    def as_cost(self) -> "Judgement":
        """With a ratio and an interval in which above 1 is worse."""
        if not self.higher_is_better:
            return self
        ratio, low, high = (cost_ratio(each, True) for each in (self.ratio, self.high, self.low))
        return Judgement(self.verdict, ratio, low, high)

    @property
    def large(self) -> bool:
        return abs(math.log(self.ratio or 1)) > math.log(DEFAULT_FLOOR)

    @property
    def suspicious(self) -> bool:
        """Whether it looks like a change, proven or not."""
        return self.large and not (self.low or 1) <= 1 <= (self.high or 1)

    @property
    def looks_slower(self) -> bool:
        return self.suspicious and (self.as_cost().ratio or 1) > 1

    def alarming(self, margin: float) -> bool:
        """Undecided, but its interval lies above the margin, or cannot rule out twice the time."""
        cost = self.as_cost()
        bad = (cost.low or 0) > margin or (cost.high or 0) >= max(2, margin)
        return bad and self.verdict == Verdict.UNDECIDED


def excess_variance(pairs: Sequence[Pair]) -> float | None:
    """The variance between pairs less that within them; None where they cannot tell."""
    if len(pairs) < 2 or not _positive(pairs):
        return None
    return _variance(_logs(pairs)) - statistics.fmean(pair.variance for pair in pairs)


def pooled_variance(excesses: Iterable[float]) -> float:
    """The variance that fresh processes add to a log ratio, over a run's timed cases."""
    # Each case counts once: the noisy ones get the most pairs, and would speak for all.
    values = [*excesses, *[PROCESS_SPREAD**2] * PROCESS_SPREAD_WEIGHT]
    limit = OUTLIER_FACTOR * statistics.median(map(abs, values))
    clipped = [v if abs(v) <= limit else math.copysign(limit, v) for v in values]
    return max(statistics.fmean(clipped), SYSTEMATIC**2)


@dataclass(frozen=True)
class Rule:
    cases: int
    # The least change that is reported, and the change that `same` rules out.
    floor: float = DEFAULT_FLOOR
    margin: float = DEFAULT_MARGIN
    looks: int = LOOKS
    # Of the intervals. It has no part in a verdict.
    confidence: float = 0.95

    def judge(
        self, pairs: Sequence[Pair], pooled: float | None, siblings: Sequence[float] = ()
    ) -> Judgement:
        """`pooled` is the run's `pooled_variance`; None for a value that is not a time.

        `siblings` holds the `excess_variance` of the benchmark's other cases.
        """
        if not pairs:
            return Judgement(Verdict.UNDECIDED)
        exact = len({(pair.base, pair.head) for pair in pairs}) == 1
        if not _positive(pairs):
            scale = statistics.fmean(max(abs(pair.base), abs(pair.head)) for pair in pairs) or 1
            shifts = [(pair.head - pair.base) / scale for pair in pairs]
            return Judgement(self._judge(shifts, None, exact).verdict)
        if pooled is None:
            return self._judge(_logs(pairs), None, exact)
        logs = _logs(pairs)
        within = statistics.fmean(pair.variance for pair in pairs)
        outlying = OUTLIER_FACTOR * (pooled + within)
        if len(logs) > 1 and _variance(logs) > outlying:
            return self._judge_time(logs, None)
        judgement = self._judge_time(logs, pooled + within)
        # A few pairs of a case with two speeds can agree by chance. Its siblings give it away.
        usual = statistics.median_high(siblings or [0])
        if judgement.verdict in CHANGES and usual > outlying:
            return self._judge_time(logs, usual + within)
        return judgement

    def out_of_reach(self, pairs: Sequence[Pair], most: int) -> bool:
        """Whether `most` pairs like these would give no verdict, even with some luck."""
        if len(pairs) < PAIRS_FOR_GIVING_UP or not _positive(pairs):
            return False
        logs = sorted(_logs(pairs))[1:-1]  # which also understates their spread, by a third
        mean, spread = statistics.fmean(logs), math.sqrt(_variance(logs))
        error = spread / math.sqrt(most)
        same = _quantile(most - 1, SAME_MISS_RATE) * error <= math.log(self.margin)
        tail = RUN_ERROR_RATE / 2 / self.cases / self.looks
        hoped = abs(mean) + spread / math.sqrt(len(logs))
        return not same and hoped < _quantile(most - 1, tail) * error

    def _judge_time(self, logs: Sequence[float], expected: float | None) -> Judgement:
        """All pairs must agree with what the middle ones say, since a rare slow call is real."""
        whole = self._judge(logs, expected)
        if len(logs) <= TRIM_AFTER or whole.verdict == Verdict.SAME:
            return whole
        middle = self._judge(logs, expected, cut=int(len(logs) * TRIMMED_SHARE))
        direction = 1 if (middle.ratio or 1) > 1 else -1
        agreed = direction * statistics.fmean(logs) > math.log(self.floor)
        if agreed and middle.verdict != Verdict.SAME and middle.suspicious:
            return replace(middle, not_slower=False)
        return replace(whole, verdict=Verdict.UNDECIDED)

    def _judge(
        self, logs: Sequence[float], expected: float | None, exact: bool = False, cut: int = 0
    ) -> Judgement:
        """t tests. With `cut` values left out at each end, they are Tukey and McLaughlin's."""
        kept = sorted(logs)[cut : len(logs) - cut]
        count, mean = len(kept), statistics.fmean(kept)
        pool = (0.0, 0) if expected is None else (expected, POOL_WEIGHT)
        if count + pool[1] == 1:
            return Judgement(Verdict.UNDECIDED, math.exp(mean))
        clipped = [*kept, *[kept[0], kept[-1]] * cut]
        squares = _variance(clipped) * (len(clipped) - 1) if count > 1 else 0

        def reach(tail: float, prior: tuple[float, int], bias: float = 0) -> float:
            """How far from the truth the mean may be, but for a chance of `tail` on either side."""
            freedom = prior[1] + count - 1
            error = math.sqrt((prior[0] * prior[1] + squares) / freedom / count)
            return math.hypot(_quantile(freedom, tail) * error, _quantile(math.inf, tail) * bias)

        size = abs(mean)
        bias = 0 if exact else SYSTEMATIC
        verdict = Verdict.UNDECIDED
        if size > math.log(self.floor) and count >= PAIRS_FOR_CHANGE:
            # A floor above the default moves "no change" out with it.
            lead = size - max(0, math.log(self.floor / DEFAULT_FLOOR))
            tail = RUN_ERROR_RATE / 2 / self.cases / self.looks
            noisy = (
                NOISY_ERROR_RATE * LOOKS / self.looks / max(min(self.cases**2, 10), self.cases / 10)
            )
            if lead > max(reach(tail, pool, bias), reach(min(noisy, 0.005), (0, 0))):
                verdict = Verdict.SLOWER if mean > 0 else Verdict.FASTER
        prior = (0, 0) if expected is None else SAME_PRIOR

        def within_margin(change: float, miss_rate: float) -> bool:
            error = max(reach(SAME_TAIL, pool, bias), reach(miss_rate, prior))
            return change <= min(math.log(self.floor), math.log(self.margin) - error)

        if count >= PAIRS_FOR_SAME and within_margin(size, SAME_MISS_RATE):
            verdict = Verdict.SAME
        not_slower = (
            verdict == Verdict.UNDECIDED
            and count >= PAIRS_FOR_CHANGE
            and within_margin(mean, NOT_SLOWER_MISS_RATE)
        )
        half = min(reach((1 - self.confidence) / 2, pool, bias), 100)
        ratio, low, high = (math.exp(mean + offset) for offset in (0, -half, half))
        return Judgement(verdict, ratio, low, high, not_slower=not_slower)


@functools.cache
def _quantile(freedom: float, tail: float) -> float:
    from scipy.special import stdtrit  # half of the start-up of a command that judges nothing

    return -float(stdtrit(freedom, tail))


def _variance(values: Sequence[float]) -> float:
    """`statistics.variance` is slow."""
    mean = statistics.fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _positive(pairs: Sequence[Pair]) -> bool:
    return all(pair.base > 0 and pair.head > 0 for pair in pairs)


def _logs(pairs: Sequence[Pair]) -> list[float]:
    return [math.log(pair.head / pair.base) for pair in pairs]
