"""One look at a case with a much larger input. If that looks changed, fresh pairs decide."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence

from ..builds.builder import Build
from ..engine import progress
from ..engine.outcomes import BASE
from ..engine.policies import Judge, UntilCount
from ..engine.sampler import Executor, Measurement
from ..selection.large import MOST_CASES, scale_for
from ..stats.findings import State
from ..stats.measures import Measure
from ..stats.rule import Rule
from ..suite.cases import Case
from ..suite.tasks import Reading
from ..support.console import count, say
from ..worker.protocol import Costs
from . import judging
from .evidence import Evidence, last_round
from .looks import Looks


def scales_of_named(cases: Sequence[Evidence]) -> dict[Case, int]:
    """Where no change chooses: all of a few cases."""
    found = {}
    for each in cases if len(cases) <= MOST_CASES else ():
        is_timed = each.is_timed and each.case.timed and not each.case.compiles
        if is_timed and each.own.costs and (size := each.own.costs[0][BASE].size):
            found[each.case] = scale_for(size, statistics.median(p.base for p in each.own.pairs))
    return {case: scale for case, scale in found.items() if scale}


def expect(cases: Sequence[Evidence], scales: Mapping[Case, int], terms: judging.Terms) -> None:
    """They are open until they have had their look. One that fails the check needs none."""
    for each in cases:
        is_wanted = each.case in scales and not each.own.problems
        if is_wanted and judging.of_case(each, terms).state != State.WORSE:
            each.at_size = Looks(scales[each.case])


def look(executor: Executor, builds: Sequence[Build], cases: Sequence[Evidence]) -> None:
    waiting = {each: each.at_size for each in cases if each.at_size}
    if waiting:
        say(f"Looking at {count(len(waiting), 'case')} with a much larger input")
    while waiting := {each: looks for each, looks in waiting.items() if looks.next_scale}:
        found = {}
        for each, looks in waiting.items():
            task = dataclasses.replace(
                each.own.task, measure=Measure.LARGE, reading=Reading.GLANCE, scale=looks.next_scale
            )
            found[each] = Measurement(task, next_round=last_round(cases))
        progress.measure(executor, builds, list(found.values()), UntilCount(Judge(Rule(1))))
        for each, looks in waiting.items():
            looks.made.append(found[each])
            for pair in found[each].pairs:
                each.own.costs.append([Costs({Measure.LARGE: v}) for v in (pair.base, pair.head)])
