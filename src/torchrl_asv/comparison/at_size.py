"""One look at a case with a much larger input. If that looks changed, fresh pairs decide."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence

from ..builds.builder import Build
from ..engine import progress
from ..engine.outcomes import BASE, HEAD, describe
from ..engine.policies import Judge, UntilCount
from ..engine.sampler import Executor, Measurement
from ..selection.large import MOST_CASES, scale_for
from ..stats.measures import MEASURES, Measure
from ..stats.rule import Rule, Verdict
from ..suite.cases import Case
from ..suite.tasks import Reading
from ..support.console import count, say
from ..worker.protocol import Costs
from .evidence import Evidence

# Where head alone runs out of time or memory, the scale is divided by this, down to that.
STEP_DOWN, LAST_SCALE = 4, 2


def scales_of_named(cases: Sequence[Evidence]) -> dict[Case, int]:
    """Where no change chooses: all of a few cases."""
    found = {}
    for each in cases if len(cases) <= MOST_CASES else ():
        if each.own.costs and each.own.pairs and (size := each.own.costs[0][BASE].size):
            found[each.case] = scale_for(size, statistics.median(p.base for p in each.own.pairs))
    return {case: scale for case, scale in found.items() if scale}


def expect(cases: Sequence[Evidence], scales: Mapping[Case, int]) -> dict[Evidence, int]:
    """Those that are open until they have had their look. One that is slower anyway needs none."""
    waiting = {
        each: scales[each.case]
        for each in cases
        if each.case in scales and not each.own.problems
        if each.own.judgement.verdict != Verdict.SLOWER
    }
    for each in waiting:
        each.doubt_at_size = "there was no time to look"
    return waiting


def look(
    executor: Executor,
    builds: Sequence[Build],
    cases: Sequence[Evidence],
    waiting: Mapping[Evidence, int],
) -> None:
    if waiting:
        say(f"Looking at {count(len(waiting), 'case')} with a much larger input")
    while waiting:
        last_round = max(each.last_round for each in cases)
        looks = {}
        for each, scale in waiting.items():
            task = dataclasses.replace(
                each.own.task, measure=Measure.LARGE, reading=Reading.GLANCE, scale=scale
            )
            looks[each] = Measurement(task, next_round=last_round)
        progress.measure(executor, builds, list(looks.values()), UntilCount(Judge(Rule(1))))
        waiting = {each: scale for each, found in looks.items() if (scale := _learn(each, found))}


def _learn(evidence: Evidence, found: Measurement) -> int:
    """Returns the scale to try next, if any."""
    scale, has_failed = found.task.scale, bool(evidence.at_size)
    evidence.at_size = found
    if problems := found.problems:
        if problems[HEAD] and not problems[BASE]:
            if not has_failed:
                evidence.doubt_at_size = f"with {scale} times the input, {describe(problems)}"
            return scale // STEP_DOWN if scale // STEP_DOWN >= LAST_SCALE else 0
    else:
        (pair,) = found.pairs
        evidence.own.costs.append(
            [Costs({Measure.LARGE: value}) for value in (pair.base, pair.head)]
        )
        row = MEASURES[Measure.LARGE]
        if row.worsening(pair.base, pair.head) > row.floor:  # fresh pairs will tell
            has_failed = False
    if not has_failed:
        evidence.doubt_at_size = ""
    return 0
