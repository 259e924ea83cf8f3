"""Gives each row its measures. One that looks worse gets fresh pairs, and their verdict."""

import dataclasses
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from ..builds.builder import Build
from ..engine.outcomes import describe
from ..engine.policies import Judge, UntilDecided
from ..engine.progress import measure as run_sampler
from ..engine.sampler import Executor, Measurement
from ..report.model import CaseResult, MeasureResult
from ..stats import measures
from ..stats.measures import COUNTED, Measure
from ..stats.rule import LOOKS, Rule, Verdict
from ..suite.cases import Case
from ..support.console import say
from . import rows, suspicions
from .suspicions import Suspicion

# For each measure: the most cases that get fresh pairs, and the most if only a witness has risen.
MOST_CASES, MOST_WITNESSES = 3, 2
# Each follow-up is judged as one of this many cases, so all together take a fifth of the run's
# error rate at most. The cases' own verdicts leave that much unused.
SHARERS = 5 * MOST_CASES * len(Measure)
CASE_SECONDS = 20

# Whether a trailer accepts that worsening of the case with that name.
Accepts = Callable[[str, float], bool]


def decide(
    executor: Executor, builds: Sequence[Build], measurements: Sequence[Measurement], judge: Judge
) -> None:
    """Sample cases that are under a measure, until each has its verdict."""
    policy = UntilDecided(judge, case_seconds=CASE_SECONDS, run_seconds=0)
    run_sampler(executor, builds, measurements, policy)


def result_of(fresh: Measurement, judge: Judge, suspected: bool) -> MeasureResult:
    """What fresh pairs say. `suspected` is whether earlier ones showed the measure worse."""
    result = MeasureResult(**rows.values(fresh))
    if fresh.problems:
        result.verdict = Verdict.UNDECIDED
        result.reason = describe(fresh.problems)
        result.may_be_worse = fresh.broken or suspected
    elif result.verdict == Verdict.UNDECIDED:
        result.reason = f"too close to call after {result.pairs} pairs"
        result.may_be_worse = fresh.judgement.alarming(judge.rule_for(fresh.case).floor)
    return result


@dataclasses.dataclass
class FollowUp:
    executor: Executor
    builds: Sequence[Build]
    # The rule of the cases' own values.
    rule: Rule
    rows: Mapping[Measurement, CaseResult]
    accepts: Accepts = lambda name, worsening: False
    # Each worse measure's case, with its row's entry.
    worse: dict[Case, MeasureResult] = dataclasses.field(default_factory=dict)
    # What still needs fresh pairs, once that is known.
    _pending: list[Suspicion] | None = None

    def run(self) -> None:
        """Find out whether any measure is worse. One case is proof enough for each."""
        found = defaultdict(list)
        for each in self._screen(both_ways=False):
            found[each.measure].append(each)
        queues = {measure: self._queue(each) for measure, each in found.items()}
        self._pending = [each for queue in queues.values() for each in queue]
        next_round = 0
        while batch := [queue.pop(0) for queue in queues.values() if queue]:
            next_round = self._follow(batch, SHARERS, next_round)
            for case, result in self.worse.items():
                if case.measure and not result.accepted:
                    queues[case.measure].clear()
            self._pending = [each for queue in queues.values() for each in queue]

    def leave_open(self) -> None:
        """Time has run out. What is suspected and has had no fresh pairs may be worse."""
        for each in self._screen(both_ways=False) if self._pending is None else self._pending:
            found = self.rows[each.measurement].measures
            result = found.setdefault(each.measure, MeasureResult(verdict=Verdict.UNDECIDED))
            if result.verdict == Verdict.UNDECIDED:
                result.may_be_worse = True
                result.reason = "there was no time for fresh pairs"

    def run_for_all(self) -> None:
        """Find out which measures differ in each row, for better or worse."""
        self._pending = self._screen(both_ways=True)
        if self._pending:
            self._follow(self._pending, max(SHARERS, 5 * len(self._pending)), 0)
        self._pending = []

    def _follow(self, batch: Sequence[Suspicion], sharers: int, next_round: int) -> int:
        """Give each fresh pairs, from that round on at the earliest. Returns the next free one."""
        next_round = max(next_round, *(measurement.next_round for measurement in self.rows))
        judge = Judge(dataclasses.replace(self.rule, cases=sharers, looks=LOOKS))
        fresh = [
            Measurement(each.measurement.case.under(each.measure), next_round=next_round)
            for each in batch
        ]
        for each in batch:
            say(f"Measuring `{each.measure}` of {each.measurement.case.name}")
        decide(self.executor, self.builds, fresh, judge)
        for each, measurement in zip(batch, fresh, strict=True):
            self._record(each, measurement, judge)
        return max(measurement.next_round for measurement in fresh)

    def _screen(self, both_ways: bool) -> list[Suspicion]:
        """Fill in what the cases' own pairs show. Returns what needs fresh pairs."""
        found = []
        for measurement, row in self.rows.items():
            if measurement.problems or not measurement.pairs:
                continue
            for measure in Measure:
                if suspicions.pairs_of(measurement, measure):
                    row.measures[measure] = self._screened(measurement, measure)
            suspected = [*suspicions.suspicions(measurement, self.rule)]
            if both_ways:
                gains = suspicions.gains(measurement, self.rule)
                suspected = list({each.measure: each for each in (*suspected, *gains)}.values())
            for each in suspected:
                if result := row.measures.get(each.measure):
                    result.verdict = Verdict.UNDECIDED
                    result.suspected = each.looks_worse
            found += suspected
        return found

    def _queue(self, found: list[Suspicion]) -> list[Suspicion]:
        """Those of one measure that get fresh pairs, the strongest first."""

        def rank(each: Suspicion) -> tuple[bool, float, float]:
            accepted = self.accepts(each.measurement.case.name, each.worsening or 1)
            # A witness's cost is the largest share of the shortest call.
            seconds = statistics.median(pair.base for pair in each.measurement.pairs)
            return accepted, -(each.worsening or 0), seconds

        found.sort(key=rank)
        if found[0].measure == Measure.IMPORT:  # the cases of a module share it
            modules = {each.measurement.case.module: each for each in reversed(found)}
            found = sorted(modules.values(), key=rank)
        return found[: MOST_CASES if found[0].worsening else MOST_WITNESSES]

    def _screened(self, measurement: Measurement, measure: Measure) -> MeasureResult:
        """Only fresh pairs make a measure worse, unless the case's own verdict explains it."""
        scale, pairs = measurement.case.scale(measure), suspicions.pairs_of(measurement, measure)
        rule = dataclasses.replace(self.rule, cases=self.rule.cases * len(Measure), looks=LOOKS)
        verdict = scale.judge(rule, pairs).verdict
        follows = suspicions.follows_time(measurement, measure)
        if verdict == Verdict.SLOWER and not (follows and measurement.judgement.verdict == verdict):
            verdict = Verdict.UNDECIDED
        size = suspicions.worsening(measurement, measure)
        if measure in COUNTED and 1 / scale.floor <= size <= scale.floor:
            verdict = Verdict.SAME
        values = rows.sized(measures.plain_ratio(verdict, measure, pairs), pairs, scale.unit)
        return MeasureResult(follows_time=follows, **values)

    def _record(self, each: Suspicion, fresh: Measurement, judge: Judge) -> None:
        result = result_of(fresh, judge, each.looks_worse)
        result.causes = suspicions.causes(fresh, each.measure) or suspicions.causes(
            each.measurement, each.measure
        )
        if result.verdict == Verdict.SLOWER:
            assert result.base is not None and result.head is not None
            size = fresh.case.scale(each.measure).worsening(result.base, result.head)
            result.accepted = self.accepts(fresh.case.name, size)
            self.worse[fresh.case] = result
            if each.measure == Measure.AGED:
                result.causes += suspicions.outlook(fresh, size)
        self.rows[each.measurement].measures[each.measure] = result
