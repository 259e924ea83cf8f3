"""Gathers the evidence that findings rest on: pairs of each case, then of its changed measures."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ..builds.builder import Build
from ..engine.policies import UntilCount
from ..engine.progress import estimate, measure
from ..engine.sampler import Executor, Measurement
from ..stats.rule import CHANGES, Verdict
from ..suite.cases import Case
from ..suite.tasks import Reading, Task
from ..support.console import count
from ..support.progress import say_once
from . import at_size, following_up, judging, results
from .evidence import Evidence, last_round
from .judging import Terms

# Of more cases than this, only the changed ones are announced.
FEW_CASES = 12


@dataclass
class Sampling:
    executor: Executor
    builds: Sequence[Build]
    policy: UntilCount
    terms: Terms

    def gather(self, cases: Sequence[Evidence]) -> None:
        """For those of the cases that have none yet."""
        new = [each for each in cases if not each.own.tries]
        round_number = last_round(cases)
        for each in new:
            each.own.next_round = round_number
        if timed := [each.own for each in new if not each.own.task.measure]:
            announce = partial(_verdict, all_of_them=len(timed) <= FEW_CASES)
            measure(self.executor, self.builds, timed, self.policy, announce)
        self._look_once([each.own for each in new if each.own.task.measure])
        self._time_on_head(new)
        following_up.confirm(self.executor, self.builds, cases, self.terms)

    @contextlib.contextmanager
    def then_at_size(
        self,
        cases: Callable[[], Sequence[Evidence]],
        scales_of: Callable[[Sequence[Evidence]], Mapping[Case, int]],
    ) -> Iterator[None]:
        """After the block, those that have a scale get that many times their input."""
        try:
            yield
        finally:  # if the run ends here, they stay open
            at_size.expect(cases(), scales_of(cases()), self.terms)
        at_size.look(self.executor, self.builds, cases())
        following_up.confirm(self.executor, self.builds, cases(), self.terms)

    def compare_results(self, cases: Sequence[Evidence]) -> None:
        results.compare_all(self.executor, self.builds, cases)

    def _look_once(self, compiled: Sequence[Measurement]) -> None:
        """They need one pair, whatever the policy."""
        if compiled:
            cases = count(len(compiled), "compiled case")
            say_once(f"Checking {cases} for graph breaks and recompiles")
            measure(self.executor, self.builds, compiled, UntilCount(self.policy.judge))

    def _time_on_head(self, cases: Sequence[Evidence]) -> None:
        """A case that base cannot run gets one pair with head on both sides."""
        new = []
        for each in cases:
            timed = each.own.task.reading == Reading.COSTS and not each.own.task.measure
            if timed and judging.of_case(each, self.terms).verdict == Verdict.NEW:
                each.on_head = Measurement(Task(each.case))
                new.append(each.on_head)
        if new:
            say_once(f"Timing {count(len(new), 'new case')} on head")
            measure(self.executor, [self.builds[1]] * 2, new, UntilCount(self.policy.judge))


def _verdict(measurement: Measurement, all_of_them: bool) -> str:
    """The line that tells a verdict as soon as it is reached."""
    judgement, name = measurement.judgement, measurement.case.name
    if measurement.problems:
        return f"Does not run on head: {name}" if measurement.broken else ""
    if judgement.verdict in CHANGES:
        return f"{estimate(measurement) or 'Changed'}: {name}"
    return f"Same: {name}" if all_of_them and judgement.verdict == Verdict.SAME else ""
