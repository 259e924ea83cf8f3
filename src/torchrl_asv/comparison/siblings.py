"""Of many cases that take one path through the edits, a few stand for the others."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ..engine.sampler import Measurement
from ..selection.selection import Selection
from ..stats.rule import Rule, Verdict
from ..suite.cases import OWN
from . import suspicions

STAND_INS = 3
# With fewer candidates, finding their paths would cost more than it saves.
FEWEST_CANDIDATES = 8


@dataclass
class Siblings:
    stand_ins: list[Measurement]
    others: list[Measurement]

    def show_a_sign(self, rule: Rule) -> bool:
        """Whether a stand-in has changed, or may have."""
        return not all(_is_unchanged(each, rule) for each in self.stand_ins)


def candidates(measurements: Sequence[Measurement], selection: Selection) -> list[Measurement]:
    """Those whose path can be followed, if they are many."""
    found = [
        each
        for each in measurements
        if each.case in selection.in_calls_only
        and each.case.is_a_time
        and not (each.task.needs_machine or each.case.set == OWN)
    ]
    return found if len(found) >= FEWEST_CANDIDATES else []


def grouped(
    previews: dict[Measurement, Measurement], selection: Selection, rule: Rule
) -> list[Siblings]:
    """`previews` has each candidate's brief pair. One with any sign of a change joins no group."""
    paths = defaultdict(list)
    for each, preview in previews.items():
        if _is_quiet(preview, rule):
            paths[tuple(selection.chosen[each.case]), _difference(preview)].append(each)
    groups = []
    for members in paths.values():
        members.sort(key=lambda each: (-selection.shares[each.case], previews[each].seconds))
        groups.append(Siblings(members[:STAND_INS], members[STAND_INS:]))
    return groups


def _is_quiet(preview: Measurement, rule: Rule) -> bool:
    if preview.failures or not (preview.costs and preview.judgement.ratio):
        return False
    followed = all("path" in side.signs for side in preview.costs[0])
    # Halfway to the margin, so that one brief pair seldom passes a slowdown.
    near = 1 / rule.margin <= preview.judgement.ratio <= math.sqrt(rule.margin)
    return followed and near and not any(suspicions.suspicions(preview, rule))


def _difference(preview: Measurement) -> Hashable:
    """The expressions that one side runs more often, each with how often beside the rarest.

    A case that calls the edited function twice thus has the path of one that calls it once.
    """
    old, new = (side.signs["path"] for side in preview.costs[0])
    more = {name: new.get(name, 0) - old.get(name, 0) for name in old.keys() | new.keys()}
    more = {name: times for name, times in more.items() if times}
    rarest = min(map(abs, more.values()), default=1)
    return frozenset((name, round(times / rarest, 2)) for name, times in more.items())


def _is_unchanged(measurement: Measurement, rule: Rule) -> bool:
    judgement = measurement.judgement
    cleared = judgement.verdict == Verdict.SAME or (judgement.not_slower and not judgement.large)
    troubled = measurement.failures or any(suspicions.suspicions(measurement, rule))
    return cleared and not troubled
