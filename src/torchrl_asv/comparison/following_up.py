"""Gives fresh pairs to each measure that looks changed. Only they can close its finding."""

import dataclasses
import statistics
from collections import defaultdict
from collections.abc import Sequence

from ..builds.builder import Build
from ..engine import progress
from ..engine.policies import Judge, UntilDecided
from ..engine.sampler import Executor, Measurement
from ..stats.findings import State
from ..stats.measures import MEASURES, Measure
from ..stats.rule import LOOKS, Rule
from ..suite.tasks import Task
from ..support.console import say
from . import judging
from .evidence import Evidence
from .judging import Terms
from .suspicions import Suspicion

# Each follow-up is judged as one of so many cases, or of five times their number. So all together
# take a fifth of the run's error rate at most, which the cases' own verdicts leave unused.
FEWEST_SHARERS, SHARERS_FOR_EACH = 200, 5
CASE_SECONDS = 20

Suspect = tuple[Evidence, Suspicion]


def decide(
    executor: Executor, builds: Sequence[Build], fresh: Sequence[Measurement], rule: Rule, of: int
) -> None:
    """Sample measures until each has its verdict. They are among `of` such tests in their run."""
    sharers = max(FEWEST_SHARERS, SHARERS_FOR_EACH * of)
    judge = Judge(dataclasses.replace(rule, cases=sharers, looks=LOOKS))
    policy = UntilDecided(judge, case_seconds=CASE_SECONDS, run_seconds=0)
    progress.measure(executor, builds, fresh, policy)


def confirm(
    executor: Executor, builds: Sequence[Build], cases: Sequence[Evidence], terms: Terms
) -> None:
    """The strongest suspect of each measure goes first. One that is worse is proof enough."""
    suspects = [(each, found) for each in cases for found in judging.suspicions_of(each, terms)]
    queues: dict[Measure, list[Suspect]] = defaultdict(list)
    for suspect in sorted(suspects, key=lambda suspect: _rank(suspect, terms)):
        queues[suspect[1].measure].append(suspect)
    at_once = len(suspects) if terms.of_variants else 1
    while batch := [suspect for queue in queues.values() for suspect in queue[:at_once]]:
        known = [found for each in cases for found in (each.own, *each.fresh.values())]
        next_round = max(found.next_round for found in known)
        fresh = [_begin(suspect, next_round) for suspect in batch]
        decide(executor, builds, fresh, terms.rule, len(suspects))
        for found in fresh:
            assert found.task.measure
            _advance(queues[found.task.measure], found, terms)
        at_once *= 2  # each batch costs its imports


def _begin(suspect: Suspect, next_round: int) -> Measurement:
    evidence, measure = suspect[0], suspect[1].measure
    say(f"Measuring `{measure}` of {evidence.case.name}")
    task = Task(evidence.case, measure, baseline=evidence.own.task.baseline)
    evidence.fresh[measure] = Measurement(task, next_round=next_round)
    return evidence.fresh[measure]


def _advance(queue: list[Suspect], done: Measurement, terms: Terms) -> None:
    """Take from a measure's queue what needs no pairs of its own any more."""
    if judging.of_fresh(done, terms).state == State.WORSE:
        queue.clear()
    for evidence, suspicion in queue:
        if MEASURES[suspicion.measure].of_module and evidence.case.module == done.case.module:
            evidence.fresh.setdefault(suspicion.measure, done)
    queue[:] = [(each, found) for each, found in queue if found.measure not in each.fresh]


def _rank(suspect: Suspect, terms: Terms) -> tuple[bool, float, float]:
    evidence, suspicion = suspect
    accepted = terms.accepts(evidence.case.name, suspicion.worsening or 1)
    # A witness's cost is the largest share of the shortest call.
    seconds = statistics.median(pair.base for pair in evidence.own.pairs)
    return accepted, -(suspicion.worsening or 0), seconds
