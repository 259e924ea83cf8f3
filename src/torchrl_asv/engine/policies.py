"""When a case has enough pairs: at a verdict, at a precision, or at a count."""

import math
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field, replace

from ..stats import rule
from ..stats.measures import MeasureSpec
from ..stats.rule import Judgement, Rule, Verdict
from ..stats.samples import Pair
from ..suite.cases import Case
from ..suite.tasks import Task
from ..worker.protocol import WORK, Work
from .outcomes import BASE
from .sampler import Measurement

# The most pairs that a case gets: as a rule, and when it is alarming.
MOST_PAIRS, MOST_PAIRS_IF_ALARMING = 32, 64
# After `PAIRS_FOR_CHANGE` pairs, a case gets more only while it has cost less than this. One that
# looks like a change, or that the run's answer hangs on, is worth several times more.
CASE_SECONDS, WORTHWHILE_FACTOR = 45, 4
# Until the whole run has cost this much, no case is short of time.
RUN_SECONDS = 300
# How many pairs a case is expected to need, so that rounds can run side by side.
USUAL_PAIRS, USUAL_PAIRS_IF_LARGE = 4, 7
# A case that is not slower gets so many pairs if it looks faster, or that many if plainly so.
PAIRS_FOR_GAIN, PAIRS_FOR_LIKELY_GAIN = 8, 16
# For the history: how far the 95% interval may reach, and the most pairs.
PRECISION, MOST_PAIRS_FOR_PRECISION = 1.03, 8
# A test in one function: the most pairs, as a rule and while it looks beyond its floor. A ratio
# further than this from 1 gets enough of them to be shown as a change.
TEST_PAIRS, TEST_PAIRS_IF_BEYOND, NOTABLE_IN_TEST = 6, 16, 1.06
TEST_SPREAD = 0.03


def against_floor(of_run: Rule, measurement: Measurement) -> Judgement:
    """Whether a test's calls of its function have moved by more than its floor."""
    floor = floor_of(measurement)
    return floor.rule(of_run).judge(floor.shifted(measurement.pairs), TEST_SPREAD**2)


def floor_of(measurement: Measurement) -> MeasureSpec:
    """For all the calls that one run of the test makes."""
    assert measurement.case.floor
    calls = measurement.costs[0][BASE].signs[WORK][Work.CALLS] if measurement.costs else 1
    return replace(measurement.case.floor, least=measurement.case.floor.least * calls)


@dataclass
class Judge:
    """Applies the rule to measurements that share what they show of the machine's noise."""

    rule: Rule
    _excesses: dict[Measurement, float] = field(default_factory=dict)
    # The same, by benchmark.
    _families: dict[str, dict[Measurement, float]] = field(default_factory=dict)

    def rule_for(self, task: Task) -> Rule:
        return task.row.rule(self.rule) if task.row else self.rule

    def alarming(self, measurement: Measurement) -> bool:
        return measurement.judgement.alarming(self.rule_for(measurement.task).margin)

    def __call__(self, measurement: Measurement) -> Judgement:
        case, pairs = measurement.case, measurement.pairs
        if row := measurement.task.row:
            return row.judge(self.rule, pairs)
        if not case.timed:
            judgement = self.rule.judge(pairs, None)
            if not case.higher_is_better:
                return judgement
            as_cost = self.rule.judge([Pair(pair.head, pair.base) for pair in pairs], None)
            return replace(judgement.of_rate(), not_slower=as_cost.not_slower)
        if case.floor:  # its noise says nothing of the suite's cases
            return self.rule.judge(pairs, TEST_SPREAD**2)
        family = self._families.setdefault(case.family, {})
        if (excess := rule.excess_variance(pairs)) is not None:
            self._excesses[measurement] = family[measurement] = excess
        siblings = [excess for other, excess in family.items() if other.case is not case]
        return self.rule.judge(pairs, rule.pooled_variance(self._excesses.values()), siblings)


@dataclass
class UntilCount:
    """A fixed number of pairs, as for `-a rounds=N` and for steering a bisection."""

    judge: Judge
    count: int = 1

    def update(self, measurement: Measurement) -> None:
        measurement.judgement = self.judge(measurement)

    def pairs_wanted(self, measurement: Measurement) -> int:
        return max(0, self.count - len(measurement.pairs))

    def most_pairs(self, measurement: Measurement) -> int:
        return self.count

    def hopeless(self, measurement: Measurement) -> bool:
        return False


@dataclass
class UntilDecided(UntilCount):
    """For a change in either direction."""

    case_seconds: float = CASE_SECONDS
    run_seconds: float = RUN_SECONDS
    # Whether cases get more time while so many are open that the run has no answer.
    insists: bool = False
    # Whether the question is only if a case is slower, so that ruling that out is an answer.
    asks_if_slower: bool = False
    # The cases of each edit. Every edit needs an answer of its own.
    edits: Sequence[Set[Case]] = ()
    # Whether a case needs no more pairs, since steadier ones answer for it.
    gives_way: Callable[[Measurement], bool] = lambda _: False
    _costs: dict[Measurement, float] = field(default_factory=dict)
    _open: set[Measurement] = field(default_factory=set)

    def update(self, measurement: Measurement) -> None:
        super().update(measurement)
        self.run_seconds -= measurement.seconds - self._costs.get(measurement, 0)
        self._costs[measurement] = measurement.seconds
        self._open.discard(measurement)
        if measurement.judgement.verdict == Verdict.UNDECIDED and not self._answered(measurement):
            self._open.add(measurement)

    def _answered(self, measurement: Measurement) -> bool:
        return self.asks_if_slower and measurement.judgement.not_slower

    def _answer_hangs_on(self, case: Case) -> bool:
        if len(self._open) > rule.UNKNOWN_SHARE * len(self._costs):
            return True
        return any(
            sum(other.case in cases for other in self._open)
            > rule.UNKNOWN_SHARE * sum(other.case in cases for other in self._costs)
            for cases in self.edits
            if case in cases
        )

    def pairs_wanted(self, measurement: Measurement) -> int:
        if measurement.case.floor and self.asks_if_slower:
            return self._wanted_for_test(measurement)
        judgement, count = measurement.judgement, len(measurement.pairs)
        seconds = self.case_seconds
        if judgement.suspicious or (
            self.insists
            and measurement.seconds > seconds
            and self._answer_hangs_on(measurement.case)
        ):
            seconds *= WORTHWHILE_FACTOR
        if self.run_seconds > 0 or self.judge.alarming(measurement):
            seconds = math.inf
        if judgement.verdict != Verdict.UNDECIDED or _out_of_time(measurement, seconds):
            return 0
        if self.hopeless(measurement) or self.gives_way(measurement):
            return 0
        usual = USUAL_PAIRS_IF_LARGE if judgement.large else USUAL_PAIRS
        most = self.most_pairs(measurement)
        if self._answered(measurement):
            for_gain = PAIRS_FOR_LIKELY_GAIN if judgement.suspicious else PAIRS_FOR_GAIN
            most = for_gain if judgement.large else 0
        # A case that is still open after many pairs tends to need as many again.
        return max(0, min(max(usual - count, count), most - count))

    def _wanted_for_test(self, measurement: Measurement) -> int:
        beyond, count = against_floor(self.judge.rule, measurement), len(measurement.pairs)
        if beyond.verdict != Verdict.UNDECIDED or beyond.not_slower:
            is_notable = abs(math.log(measurement.judgement.ratio or 1)) > math.log(NOTABLE_IN_TEST)
            return max(0, rule.PAIRS_FOR_CHANGE - count) if is_notable else 0
        looks_beyond = (beyond.ratio or 1) > floor_of(measurement).floor
        most = TEST_PAIRS_IF_BEYOND if looks_beyond else TEST_PAIRS
        return max(0, min(rule.PAIRS_FOR_SAME, most - count))

    def most_pairs(self, measurement: Measurement) -> int:
        return MOST_PAIRS_IF_ALARMING if self.judge.alarming(measurement) else MOST_PAIRS

    def hopeless(self, measurement: Measurement) -> bool:
        """Whether its pairs scatter too much for any verdict, even with all that it may get."""
        if self.judge.alarming(measurement):
            return False
        task, pairs = measurement.task, measurement.pairs
        if task.row:
            pairs = task.row.shifted(pairs)
        return self.judge.rule_for(task).out_of_reach(pairs, self.most_pairs(measurement))


class UntilPrecise(UntilCount):
    """For the history."""

    def pairs_wanted(self, measurement: Measurement) -> int:
        judgement, count = measurement.judgement, len(measurement.pairs)
        precise = (judgement.high or 1) <= (judgement.ratio or 1) * PRECISION
        enough = count >= MOST_PAIRS_FOR_PRECISION or _out_of_time(measurement, CASE_SECONDS)
        return max(rule.PAIRS_FOR_SAME - count, int(not (precise or enough)))


def _out_of_time(measurement: Measurement, seconds: float) -> bool:
    return len(measurement.pairs) >= rule.PAIRS_FOR_CHANGE and measurement.seconds > seconds
