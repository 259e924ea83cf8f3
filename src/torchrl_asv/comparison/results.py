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
from .evidence import Evidence

# A case whose pair takes longer is compared only if it has changed.
QUICK_PAIR_SECONDS = 2.5

Agreement = tuple[Literal["same", "differ"] | None, str]


def compare_all(executor: Executor, builds: Sequence[Build], cases: Sequence[Evidence]) -> None:
    """Sides that agree need one pair. Otherwise a second shows whether base agrees with itself."""
    wanted = [each for each in cases if _is_comparable(each) and _is_worthwhile(each)]
    if not wanted:
        return
    say(f"Comparing the results of {count(len(wanted), 'case')}")
    last_round = max(each.last_round for each in cases)
    for each in wanted:
        own = each.own.task
        task = Task(own.case, None, Reading.RESULTS, own.baseline, own.has_workers)
        each.results = Measurement(task, next_round=last_round)
    looks = [each.results for each in wanted if each.results]
    progress.measure(executor, builds, looks, UntilCount(Judge(Rule(1))))
    if again := [look for look in looks if look.digests and _difference(look, 0, ("", ""))]:
        progress.measure(executor, builds, again, UntilCount(Judge(Rule(1)), 2))


def agreement(evidence: Evidence, sides: Sequence[str]) -> Agreement:
    if not _is_comparable(evidence):
        return None, "it is no loop that was timed on both sides"
    if not (look := evidence.results) or not look.finished:
        slow = "it is slow, and unchanged"
        return None, "there was no time" if _is_worthwhile(evidence) else slow
    if look.problems:
        return None, describe(look.problems, sides)
    (old, new), *later = look.digests
    if not old.keys() & new.keys():
        return None, "its calls give no numbers"
    if not (difference := _difference(look, 0, sides)):
        return "same", ""
    if not later:
        return None, "there was no time"
    if first_difference(old, later[0][BASE], sides):
        return None, f"{sides[BASE]} does not agree with itself"
    return (
        ("differ", difference) if _difference(look, 1, sides) else (None, f"{sides[HEAD]} varies")
    )


def _difference(look: Measurement, pair: int, sides: Sequence[str]) -> str | None:
    return first_difference(look.digests[pair][BASE], look.digests[pair][HEAD], sides)


def _is_comparable(evidence: Evidence) -> bool:
    case, own = evidence.case, evidence.own
    is_timed = own.pairs and own.task.reading == Reading.COSTS and not own.task.measure
    return bool(is_timed and case.timed and not (case.floor or own.problems))


def _is_worthwhile(evidence: Evidence) -> bool:
    own = evidence.own
    changed = any(each.judgement.verdict in CHANGES for each in (own, *evidence.fresh.values()))
    return changed or own.seconds / own.tries < QUICK_PAIR_SECONDS
