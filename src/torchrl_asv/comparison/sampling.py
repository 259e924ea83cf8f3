"""The first pairs of a comparison, which also read what else each case costs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from ..builds.builder import Build
from ..engine.executor import ProcessExecutor
from ..engine.policies import Judge, UntilCount, UntilDecided
from ..engine.progress import measure
from ..engine.sampler import Measurement
from ..selection.selection import Selection
from ..stats.rule import CHANGES, Verdict
from ..support.console import count, say
from . import siblings
from .siblings import Siblings

# Of more cases than this, only the changed ones are announced.
FEW_CASES = 12


@dataclass
class Sampling:
    executor: ProcessExecutor
    builds: Sequence[Build]
    policy: UntilCount
    # Each case that needed no pairs of its own, with the cases that stood for it.
    stood_for: dict[Measurement, list[Measurement]] = field(default_factory=dict)

    def run(self, measurements: Sequence[Measurement], selection: Selection) -> None:
        """The cases that spend the most of their time in an edit go first."""
        self.executor.with_costs = True
        own = [each for each in measurements if not each.case.measure]
        own.sort(key=lambda each: -selection.shares.get(each.case, 0))
        groups = self._siblings(own, selection) if isinstance(self.policy, UntilDecided) else []
        waiting = {each for group in groups for each in group.others}
        self._measure([each for each in own if each not in waiting])
        wider = []
        for group in groups:
            if group.show_a_sign(self.policy.judge.rule):
                wider += group.others
            else:
                self.stood_for |= dict.fromkeys(group.others, group.stand_ins)
        if wider:
            say(f"Measuring {count(len(wider), 'more case')} on a path that may have changed")
            self._measure(wider)
        self._trace([each for each in measurements if each.case.measure], own)

    def _siblings(self, own: Sequence[Measurement], selection: Selection) -> list[Siblings]:
        previews = {each: Measurement(each.case) for each in siblings.candidates(own, selection)}
        if not previews:
            return []
        say(f"Following the paths of {count(len(previews), 'case')} through the change")
        rule = self.policy.judge.rule
        self.executor.path = selection.changed
        measure(self.executor, self.builds, list(previews.values()), UntilCount(Judge(rule)))
        self.executor.path = ()
        for each, preview in previews.items():
            each.costs += preview.costs  # only a case's first pair counts what it allocates
        return siblings.grouped(previews, selection, rule)

    def _measure(self, measurements: Sequence[Measurement]) -> None:
        if measurements:
            announce = partial(_verdict, all_of_them=len(measurements) <= FEW_CASES)
            measure(self.executor, self.builds, measurements, self.policy, announce)

    def _trace(self, traced: Sequence[Measurement], own: Sequence[Measurement]) -> None:
        """They need one look, whatever the policy. The last round's imports serve for it."""
        if traced:
            say(f"Checking {count(len(traced), 'compiled case')} for graph breaks and recompiles")
            for each in traced:
                each.next_round = max([1, *(other.next_round for other in own)]) - 1
            measure(self.executor, self.builds, traced, UntilCount(self.policy.judge))


def _verdict(measurement: Measurement, all_of_them: bool) -> str:
    """The line that tells a verdict as soon as it is reached."""
    judgement, name = measurement.judgement, measurement.case.name
    if measurement.problems:
        return f"Does not run on head: {name}" if measurement.broken else ""
    if judgement.verdict in CHANGES or (all_of_them and judgement.verdict == Verdict.SAME):
        size = f" at {judgement.ratio:.3f}x" if judgement.ratio else ""
        return f"It is {judgement.verdict}{size}: {name}"
    return ""
