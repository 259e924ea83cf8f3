"""Compares what each timed case's calls give on the two sides. It never fails the check."""

from collections.abc import Sequence
from typing import Literal

from ..builds.builder import Build
from ..engine import progress
from ..engine.outcomes import BASE, HEAD, describe
from ..engine.policies import Judge, UntilCount
from ..engine.sampler import Executor, Measurement
from ..stats.results import first_difference
from ..stats.rule import CHANGES, Rule
from ..suite.tasks import Reading, Task
from ..support.console import count, say
from .evidence import Evidence, last_round

# A case whose pair takes longer is compared only if it has changed.
QUICK_PAIR_SECONDS = 2.5
# Only a case that still differs goes on to the next number of pairs. With two, one that has two
# possible results, such as that of the first worker to answer, would differ in 1 of 8 runs.
PAIRS = (1, 2, 4)

Agreement = tuple[Literal["same", "differ"] | None, str]


def compare_all(executor: Executor, builds: Sequence[Build], cases: Sequence[Evidence]) -> None:
    """Sides that agree need one pair. Otherwise more show whether base agrees with itself."""
    wanted = [each for each in cases if _is_comparable(each) and _is_worthwhile(each)]
    if not wanted:
        return
    say(f"Comparing the results of {count(len(wanted), 'case')}")
    for each in wanted:
        own = each.own.task
        task = Task(own.case, None, Reading.RESULTS, own.baseline, own.has_workers)
        each.results = Measurement(task, next_round=last_round(cases))
    looks = [each.results for each in wanted if each.results]
    for pairs in PAIRS:
        if looks:
            progress.measure(executor, builds, looks, UntilCount(Judge(Rule(1)), pairs))
        looks = [
            look for look in looks if not look.problems and _so_far(look, ("", ""))[0] == "differ"
        ]


def agreement(evidence: Evidence, sides: Sequence[str]) -> Agreement:
    if not _is_comparable(evidence):
        return None, "it is no loop that was timed on both sides"
    if not (look := evidence.results) or not look.finished:
        slow = "it is slow, and unchanged"
        return None, "there was no time" if _is_worthwhile(evidence) else slow
    if look.problems:
        return None, describe(look.problems, sides)
    found = _so_far(look, sides)
    is_early = found[0] == "differ" and len(look.digests) < PAIRS[-1]
    return (None, "there was no time") if is_early else found


def _so_far(look: Measurement, sides: Sequence[str]) -> Agreement:
    (old, new), *later = look.digests
    if not old.keys() & new.keys():
        return None, "its calls give no numbers"
    if not (difference := first_difference(old, new, sides)):
        return "same", ""
    if any(first_difference(old, pair[BASE], sides) for pair in later):
        return None, f"{sides[BASE]} does not agree with itself"
    if not all(first_difference(pair[BASE], pair[HEAD], sides) for pair in later):
        return None, f"{sides[HEAD]} varies"
    return "differ", difference


def _is_comparable(evidence: Evidence) -> bool:
    case, own = evidence.case, evidence.own
    is_timed = own.pairs and own.task.reading == Reading.COSTS and not own.task.measure
    return bool(is_timed and case.timed and not (case.floor or own.problems))


def _is_worthwhile(evidence: Evidence) -> bool:
    own = evidence.own
    changed = any(each.judgement.verdict in CHANGES for each in (own, *evidence.fresh.values()))
    return changed or own.seconds / own.tries < QUICK_PAIR_SECONDS
