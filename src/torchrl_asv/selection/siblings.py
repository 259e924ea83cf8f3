"""Of many cases that take one path through an edit, the few that stand for the others."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..suite.cases import OWN, Case

STAND_INS, FEWEST_SIBLINGS = 3, 6


def stand_ins(
    runs: Mapping[Case, Sequence[str]], shares: Mapping[Case, float]
) -> dict[Case, list[Case]]:
    """Siblings are cases of one benchmark that run the same edits.

    Those that spend the largest share of their time in an edit stand for the rest. Cases with
    workers scatter too much to be cleared by a look.
    """
    groups = defaultdict(list)
    for case, edits in runs.items():
        if case.timed and case.set != OWN and not case.needs_machine:
            groups[case.family, *edits].append(case)
    found: dict[Case, list[Case]] = {}
    for group in (group for group in groups.values() if len(group) >= FEWEST_SIBLINGS):
        group.sort(key=lambda case: -shares.get(case, 0))
        found |= dict.fromkeys(group[STAND_INS:], group[:STAND_INS])
    return found
