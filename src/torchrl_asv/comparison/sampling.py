"""The first pairs of a comparison, which also read what else each case costs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..builds.builder import Build
from ..engine.policies import Judge, UntilCount, UntilDecided
from ..engine.progress import measure
from ..engine.sampler import Executor, Measurement
from ..selection.selection import Selection
from ..stats.rule import CHANGES, Verdict
from ..suite.tasks import Reading, Task
from ..support.console import count, say
from . import judging, siblings
from .evidence import Evidence
from .judging import Terms
from .siblings import Siblings

# Of more cases than this, only the changed ones are announced.
FEW_CASES = 12


@dataclass
class Sampling:
    executor: Executor
    builds: Sequence[Build]
    policy: UntilCount

    def run(self, cases: Sequence[Evidence], selection: Selection) -> None:
        """The cases that spend the most of their time in an edit go first."""
        by_own = {each.own: each for each in cases}
        own = [each for each in by_own if not each.task.measure]
        own.sort(key=lambda each: -selection.shares.get(each.case, 0))
        groups = self._siblings(own, selection) if isinstance(self.policy, UntilDecided) else []
        waiting = {each for group in groups for each in group.others}
        self._measure([each for each in own if each not in waiting])
        wider = []
        for group in groups:
            if group.show_a_sign(self.policy.judge.rule):
                wider += group.others
                continue
            for each in group.others:
                by_own[each].stood_for_by = [stand_in.case for stand_in in group.stand_ins]
        if wider:
            say(f"Measuring {count(len(wider), 'more case')} on a path that may have changed")
            self._measure(wider)
        self._trace([each for each in by_own if each.task.measure], own)

    def time_new(self, cases: Sequence[Evidence], terms: Terms) -> None:
        """A case that base cannot run gets one pair with head on both sides."""
        new = []
        for each in cases:
            timed = each.own.task.reading == Reading.COSTS and not each.own.task.measure
            if timed and judging.of_case(each, terms).verdict == Verdict.NEW:
                each.on_head = Measurement(Task(each.case))
                new.append(each.on_head)
        if new:
            say(f"Timing {count(len(new), 'new case')} on head")
            measure(self.executor, [self.builds[1]] * 2, new, UntilCount(self.policy.judge))

    def _siblings(self, own: Sequence[Measurement], selection: Selection) -> list[Siblings]:
        previews = {
            each: Measurement(replace(each.task, path=tuple(selection.changed)))
            for each in siblings.candidates(own, selection)
        }
        if not previews:
            return []
        say(f"Following the paths of {count(len(previews), 'case')} through the change")
        rule = self.policy.judge.rule
        measure(self.executor, self.builds, list(previews.values()), UntilCount(Judge(rule)))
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
