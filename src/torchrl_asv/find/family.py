"""Which case a search follows when the user names several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..bisection.evidence import sign
from ..engine.outcomes import describe
from ..engine.sampler import Measurement
from ..stats.rule import Verdict
from ..suite.cases import Case
from ..support.console import count


@dataclass(frozen=True)
class Followed:
    case: Case
    notes: list[str] = field(default_factory=list)
    # For each case that was compared, the largest change that its interval allows.
    bounds: list[float] = field(default_factory=list)


def choose(
    cases: Sequence[Case], found: Sequence[Measurement], broken: Sequence[Case], wanted: Verdict
) -> Followed:
    """Choose the case that changed most between the ends, or else one that breaks."""

    def change(measurement: Measurement) -> tuple[bool, float]:
        judgement = measurement.judgement.as_cost()
        shown = judgement.verdict == wanted
        if judgement.ratio is None:  # from or to zero
            return shown, math.inf if shown else 0
        return shown, sign(wanted) * math.log(judgement.ratio)

    measured = [m for m in found if m.pairs and m.case not in broken]
    best = max(measured, key=change, default=None)
    if best and (change(best)[0] or not broken):
        case, why = best.case, "changed most between the ends"
    elif broken:
        case, why = broken[0], "breaks"
    else:
        case, why = cases[0], "comes first"
    notes = [f"Of {count(len(cases), 'case')}, the search follows {case.name}, which {why}."]
    notes += [
        f"Not compared, so name it alone to search it: {m.case.name}: {describe(m.problems)}"
        for m in found
        if m.problems and m.case != case
    ]
    costs = [measurement.judgement.as_cost() for measurement in measured]
    bounds = [cost.high if sign(wanted) > 0 else cost.low for cost in costs]
    return Followed(case, notes, list(filter(None, bounds)))
