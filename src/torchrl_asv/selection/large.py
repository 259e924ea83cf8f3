"""Which cases are also looked at with a much larger input, and how much larger."""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping

from ..engine.tracing import CaseTrace
from ..suite.cases import Case
from ..suite.tasks import LEAST_SCALE
from ..worker.protocol import Size
from .contacts import Contact

# An input up to this size gets the greater scale, if its call would then take no longer than that.
GREATER_SCALE, SMALL_SIZE, SHORT_SECONDS = 100, 128, 0.5
# What one large call may take if it grows in proportion; and those of all cases together.
CALL_SECONDS, ALL_CALLS_SECONDS = 2.5, 5
MOST_CASES = 6


def scale_for(size: Size, seconds: float) -> int:
    """0 where a large call would take too long."""
    if size.amount <= SMALL_SIZE and seconds * GREATER_SCALE <= SHORT_SECONDS:
        return GREATER_SCALE
    return LEAST_SCALE if seconds * LEAST_SCALE <= CALL_SECONDS else 0


def scales(
    traces: Mapping[Case, CaseTrace], contacts: Mapping[Case, Contact], among: Collection[Case]
) -> dict[Case, int]:
    """For each edit, the case with a size that has the largest share in it."""
    possible, seconds = {}, {}
    by_edit = defaultdict[str, dict[Case, float]](dict)
    for case in (case for case in among if case in contacts and not case.compiles):
        base = traces[case].sides[0]
        if base.traced.size and base.laps and traces[case].loops:
            seconds[case] = statistics.median(lap.seconds for lap in base.laps)
            possible[case] = scale_for(base.traced.size, seconds[case])
        for edit in {*contacts[case].runs, *contacts[case].shares} if possible.get(case) else ():
            by_edit[edit][case] = contacts[case].shares.get(edit, 0)
    chosen, spent = dict[Case, int](), 0.0
    for shares in sorted(by_edit.values(), key=lambda shares: -max(shares.values())):
        # Of like shares, one that is looked at anyway goes first, and then the quickest.
        like = [case for case, share in shares.items() if share >= max(shares.values()) / 2]
        case = min(like, key=lambda case: (case not in chosen, seconds[case], case.name))
        cost = seconds[case] * possible[case] if len(chosen) < MOST_CASES else math.inf
        if case not in chosen and spent + cost <= ALL_CALLS_SECONDS:
            chosen[case], spent = possible[case], spent + cost
    return chosen
