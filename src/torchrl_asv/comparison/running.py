"""The steps of a comparison from the first pair to the last profile, which may be cut short."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..builds.builder import Build
from ..engine import progress
from ..engine.executor import ProcessExecutor
from ..engine.policies import UntilCount
from ..engine.sampler import Measurement
from ..report.model import CaseResult
from ..selection.selection import Selection
from ..stats.rule import Verdict
from ..support.budget import Budget, OutOfTime
from ..support.console import count, say
from ..support.errors import Error
from . import explaining, rows
from .following_up import Accepts, FollowUp
from .request import Request
from .sampling import Sampling


@contextlib.contextmanager
def preparing(budget: Budget) -> Iterator[None]:
    """For the work before the first pair."""
    try:
        with budget.enforced():
            yield
    except OutOfTime:
        raise Error(
            f"TORCHRL_ASV_BUDGET, {budget.seconds:g} s, ran out before any case was measured."
            " What is built and traced is kept, so run it again, or raise the budget."
        ) from None


@dataclass
class Run:
    executor: ProcessExecutor
    builds: Sequence[Build]
    request: Request
    policy: UntilCount
    accepts: Accepts = lambda name, worsening: False
    # Whether the sides are variants, of which every difference is wanted, and no cause.
    of_variants: bool = False
    results: dict[Measurement, CaseResult] = field(default_factory=dict)
    interrupted: bool = False
    notes: list[str] = field(default_factory=list)

    def measure(
        self, measurements: Sequence[Measurement], selection: Selection, budget: Budget
    ) -> None:
        """Fill in `results`, also after Ctrl-C."""
        rule = self.policy.judge.rule
        follow_up = FollowUp(self.executor, self.builds, rule, self.results, self.accepts)
        try:
            with budget.enforced():
                self._sample(measurements, selection)
                self._make_rows(measurements)
                if self.of_variants:
                    follow_up.run_for_all()
                else:
                    self._time_new()
                    follow_up.run()
                    own = {each.case: row for each, row in self.results.items()}
                    explaining.explain_all(self.executor, self.builds, {**own, **follow_up.worse})
        except OutOfTime:
            self.notes.append(f"TORCHRL_ASV_BUDGET, {budget.seconds:g} s, ran out.")
            self._make_rows(measurements)
            follow_up.leave_open()
        except KeyboardInterrupt:
            self.interrupted = True
            self._make_rows(measurements)

    def _sample(self, measurements: Sequence[Measurement], selection: Selection) -> None:
        if cases := [each.case for each in measurements]:
            at_once = count(self.executor.at_once(cases), "pair")
            say(f"Comparing {count(len(cases), 'case')}, {at_once} at a time")
            sampling = Sampling(self.executor, self.builds, self.policy)
            try:
                sampling.run(measurements, selection)
            finally:
                for each, stand_ins in sampling.stood_for.items():
                    self.results[each] = rows.stood_for(each.case, stand_ins)

    def _make_rows(self, measurements: Sequence[Measurement]) -> None:
        for each in (each for each in measurements if each not in self.results):
            self.results[each] = rows.case_result(each, self.policy, self.request)

    def _time_new(self) -> None:
        """A case that base cannot run gets one pair with head on both sides."""
        new = {
            Measurement(each.case): row
            for each, row in self.results.items()
            if row.verdict == Verdict.NEW and not (each.case.measure or self.request.quick)
        }
        if new:
            say(f"Timing {count(len(new), 'new case')} on head")
            once = UntilCount(self.policy.judge)
            progress.measure(self.executor, [self.builds[1]] * 2, list(new), once)
        for measurement, row in new.items():
            rows.add_head(row, measurement)
