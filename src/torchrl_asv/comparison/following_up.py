"""Gives fresh pairs to each measure that looks changed. Only they can close its finding."""

import dataclasses
import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence

from ..builds.builder import Build
from ..engine import progress
from ..engine.policies import PAIRS_FOR_GAIN, Judge, UntilDecided
from ..engine.sampler import Executor, Measurement
from ..stats.findings import State
from ..stats.measures import Measure
from ..stats.rule import LOOKS, Rule
from ..suite.tasks import Reading
from ..support.console import say
from . import judging
from .evidence import Evidence, unused_round
from .judging import Terms
from .suspicions import Suspicion

# Each follow-up is judged as one of so many cases, or of five times their number. So all together
# take a fifth of the run's error rate at most, which the cases' own verdicts leave unused.
FEWEST_SHARERS, SHARERS_FOR_EACH = 200, 5
CASE_SECONDS = 20

Suspect = tuple[Evidence, Suspicion]


def decide(
    executor: Executor,
    builds: Sequence[Build],
    fresh: Sequence[Measurement],
    rule: Rule,
    of: int,
    gains: Collection[Measurement] = (),
) -> None:
    """Sample measures until each has its verdict. They are among `of` such tests in their run.

    No answer hangs on the `gains` among them, so those get few pairs.
    """

    def has_had_its_chance(found: Measurement) -> bool:
        is_harmless = found in gains and (found.judgement.as_cost().high or math.inf) <= 1
        return is_harmless and len(found.pairs) >= PAIRS_FOR_GAIN

    sharers = max(FEWEST_SHARERS, SHARERS_FOR_EACH * of)
    judge = Judge(dataclasses.replace(rule, cases=sharers, looks=LOOKS))
    policy = UntilDecided(
        judge, case_seconds=CASE_SECONDS, run_seconds=0, gives_way=has_had_its_chance
    )
    progress.measure(executor, builds, fresh, policy)


def confirm(
    executor: Executor, builds: Sequence[Build], cases: Sequence[Evidence], terms: Terms
) -> None:
    """The strongest suspect of each measure goes first. One that is worse is proof enough.

    Between commits, only the strongest of those that look better is tried.
    """
    suspects = [(each, found) for each in cases for found in judging.suspicions_of(each, terms)]
    suspects.sort(key=lambda suspect: _rank(suspect, terms))
    at_once = len(suspects) if terms.of_variants else 1
    while queues := _queues(suspects, terms):
        next_round = unused_round(cases)
        batch = [suspect for queue in queues.values() for suspect in queue[:at_once]]
        fresh = [_begin(suspect, next_round) for suspect in batch]
        gains = [each.fresh[found.measure] for each, found in batch if found.is_gain]
        decide(
            executor, builds, fresh, terms.rule, len(suspects), () if terms.of_variants else gains
        )
        for done in fresh:
            _share(done, suspects, terms)
        at_once *= 2  # each batch costs its imports


def _queues(suspects: Sequence[Suspect], terms: Terms) -> dict[tuple[Measure, bool], list[Suspect]]:
    """Those that still need fresh pairs, by their measure and whether they look better."""
    queues, answered = defaultdict(list), set()
    for evidence, suspicion in suspects:
        key = suspicion.measure, suspicion.is_gain
        if not (fresh := evidence.fresh.get(suspicion.measure)):
            queues[key].append((evidence, suspicion))
        elif suspicion.is_gain and not terms.of_variants:
            answered.add(key)
        elif judging.of_fresh(fresh, terms).state == State.WORSE:
            answered |= {(suspicion.measure, False), (suspicion.measure, True)}
    return {key: queue for key, queue in queues.items() if key not in answered}


def _begin(suspect: Suspect, next_round: int) -> Measurement:
    evidence, measure = suspect[0], suspect[1].measure
    say(f"Measuring `{measure}` of {evidence.case.name}")
    task = dataclasses.replace(evidence.own.task, measure=measure, reading=Reading.VALUE)
    if measure == Measure.LARGE and evidence.at_size:
        task = dataclasses.replace(task, scale=evidence.at_size.made[-1].task.scale)
    evidence.fresh[measure] = Measurement(task, next_round=next_round)
    return evidence.fresh[measure]


def _share(done: Measurement, suspects: Sequence[Suspect], terms: Terms) -> None:
    """Pairs of a measure that all cases of a module have in common answer for each of them."""
    row, state = done.task.row, judging.of_fresh(done, terms).state
    if row and row.of_module and state not in (State.WORSE, State.BETTER):
        for evidence, suspicion in suspects:
            if suspicion.measure == done.task.measure and evidence.case.module == done.case.module:
                evidence.fresh.setdefault(suspicion.measure, done)


def _rank(suspect: Suspect, terms: Terms) -> tuple[bool, float, float]:
    evidence, suspicion = suspect
    accepted = terms.accepts(evidence.case.name, suspicion.worsening or 1)
    # A witness's cost is the largest share of the shortest call.
    seconds = statistics.median([pair.base for pair in evidence.own.pairs] or [0])
    return accepted, -abs(math.log(suspicion.worsening or 1)), seconds
