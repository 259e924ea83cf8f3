"""From evidence to findings. Whatever the evidence does not close stays open."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..engine import policies
from ..engine.outcomes import BASE, HEAD, FailedError, KilledError, MachineFaultError, TimedOutError
from ..engine.sampler import Measurement
from ..stats.findings import CLOSED_BY, Finding, State
from ..stats.measures import Measure, Source
from ..stats.rule import LOOKS, PAIRS_FOR_CHANGE, Rule, Verdict
from ..suite import acceptance
from ..suite.acceptance import Acceptance
from ..suite.tasks import Reading
from . import suspicions
from .evidence import Evidence
from .suspicions import Suspicion


@dataclass(frozen=True)
class Terms:
    # That of the cases' own values.
    rule: Rule
    accepted: Sequence[Acceptance] = ()
    # Whether the sides are variants. Every difference is then an answer, and none a fault.
    of_variants: bool = False

    def accepts(self, name: str, slowdown: float | None) -> bool:
        return self.of_variants or acceptance.covers(self.accepted, name, slowdown)


def of_case(evidence: Evidence, terms: Terms) -> Finding:
    if evidence.cleared or evidence.stood_for_by:
        return Finding(State.NOT_APPLICABLE, Verdict.SKIPPED)
    return of_pairs_alone(evidence.own, terms)


def of_pairs_alone(own: Measurement, terms: Terms) -> Finding:
    if own.problems:
        verdict = _without_value(own, terms)
        return Finding(CLOSED_BY.get(verdict, State.OPEN), verdict)
    if own.task.reading == Reading.ONE_CALL:
        return Finding()
    if own.finished and own.task.measure:  # only its measures were asked for
        return Finding(State.NOT_APPLICABLE, Verdict.SKIPPED)
    if own.case.floor and own.finished and not terms.of_variants:
        return _of_test(own, terms)
    if own.judgement.not_slower and len(own.pairs) >= PAIRS_FOR_CHANGE and not terms.of_variants:
        return Finding(State.CLEARED)
    return _of_pairs(own, terms, terms.rule.margin, own.judgement.as_cost().ratio)


def of_measures(evidence: Evidence, terms: Terms) -> list[Finding]:
    """One for each measure that its own pairs have read, or that a witness has made suspect."""
    own = evidence.own
    suspected = {each.measure: each for each in suspicions_of(evidence, terms)}
    found = []
    for measure in Measure:
        looks = evidence.at_size if measure == Measure.LARGE else None
        if looks and looks.doubt and not (looks.shows_slowdown and _is_slower_at_size(evidence)):
            found.append(Finding(measure=measure))
        elif looks and looks.problem:
            found.append(Finding(State.NOT_APPLICABLE, Verdict.SKIPPED, measure))
        elif suspicion := suspected.get(measure):
            finding = _of_suspicion(evidence, suspicion, terms)
            if suspicion.is_gain and finding.state == State.OPEN and not terms.of_variants:
                finding = Finding(State.CLEARED, measure=measure)  # its own pairs show it no worse
            found.append(finding)
        elif not own.problems and suspicions.pairs_of(own, measure):
            found.append(_of_unsuspected(own, measure, terms))
    return found


def _is_slower_at_size(evidence: Evidence) -> bool:
    """Only a slowdown with a verdict explains why head alone has failed with a larger input."""
    found = evidence.fresh.get(Measure.LARGE, evidence.own)
    return found.judgement.verdict == Verdict.SLOWER


def suspicions_of(evidence: Evidence, terms: Terms) -> list[Suspicion]:
    own = evidence.own
    if own.problems or not (own.pairs or own.costs):
        return []
    found = [*suspicions.gains(own, terms.rule), *suspicions.suspicions(own, terms.rule)]
    return list({each.measure: each for each in found}.values())


def of_fresh(fresh: Measurement, terms: Terms) -> Finding:
    """What the fresh pairs of a measure say."""
    row = fresh.task.row
    assert row
    if fresh.problems or not fresh.pairs:
        return Finding(measure=fresh.task.measure)
    slowdown = row.plain(Verdict.UNDECIDED, fresh.pairs).as_cost().ratio
    slowdown = slowdown or max(row.worsening(pair.base, pair.head) for pair in fresh.pairs)
    return _of_pairs(fresh, terms, row.rule(terms.rule).floor, slowdown)


def _of_pairs(found: Measurement, terms: Terms, limit: float, slowdown: float | None) -> Finding:
    """An undecided one stays open if it may be beyond the `limit`. Trailers see the `slowdown`."""
    verdict, measure = found.judgement.verdict, found.task.measure
    if not found.finished or found.judgement.alarming(limit):
        return Finding(measure=measure)
    if verdict == Verdict.SLOWER and terms.accepts(found.case.name, slowdown):
        return Finding(State.ACCEPTED, verdict, measure)
    return Finding(CLOSED_BY.get(verdict, State.CLOSE_CALL), verdict, measure)


def _of_test(own: Measurement, terms: Terms) -> Finding:
    """Its inputs are tiny, so a slowdown fails the check only beyond the case's floor."""
    beyond, verdict = policies.against_floor(terms.rule, own), own.judgement.verdict
    margin = policies.floor_of(own).rule(terms.rule).margin
    if beyond.verdict == Verdict.SLOWER:
        accepted = terms.accepts(own.case.name, own.judgement.ratio)
        return Finding(State.ACCEPTED if accepted else State.WORSE, Verdict.SLOWER)
    if (beyond.high or math.inf) >= margin:
        return Finding()
    return Finding(State.BETTER if verdict == Verdict.FASTER else State.CLEARED, verdict)


def _of_suspicion(evidence: Evidence, suspicion: Suspicion, terms: Terms) -> Finding:
    if not (fresh := evidence.fresh.get(suspicion.measure)):
        return Finding(measure=suspicion.measure)
    lacks_it = fresh.problems and _without_value(fresh, terms) == Verdict.SKIPPED
    if lacks_it and not suspicion.looks_worse:
        return Finding(State.NOT_APPLICABLE, Verdict.SKIPPED, suspicion.measure)
    task = dataclasses.replace(fresh.task, case=evidence.case)  # a module's cases share some
    finding = of_fresh(dataclasses.replace(fresh, task=task), terms)
    if finding.verdict == Verdict.SLOWER and suspicions.repeats_time(evidence.own, fresh):
        return Finding(State.NOT_APPLICABLE, finding.verdict, finding.measure)
    return finding


def _of_unsuspected(own: Measurement, measure: Measure, terms: Terms) -> Finding:
    """Only fresh pairs make a measure worse, unless the case's own verdict explains it."""
    row = own.case.row_of(measure)
    rule = dataclasses.replace(terms.rule, cases=terms.rule.cases * len(Measure), looks=LOOKS)
    verdict = row.judge(rule, suspicions.pairs_of(own, measure)).verdict
    if verdict == Verdict.SLOWER:
        if own.judgement.verdict == verdict and suspicions.follows_time(own, measure):
            return Finding(State.NOT_APPLICABLE, verdict, measure)
        verdict = Verdict.UNDECIDED
    # A count repeats from process to process, so one look shows that it is the same.
    counted = row.exact or row.source == Source.LOOK
    if counted and 1 / row.floor <= suspicions.worsening(own, measure) <= row.floor:
        verdict = Verdict.SAME
    return Finding(State.CLEARED, verdict, measure)


def is_machine_fault(found: Measurement) -> bool:
    """When head alone is killed, each time beside a base that runs, head is the cause."""
    problems = found.problems or ()
    if found.broken and isinstance(problems[HEAD], KilledError):
        return False
    return any(isinstance(problem, MachineFaultError) for problem in problems)


def _without_value(found: Measurement, terms: Terms) -> Verdict:
    fails = any(isinstance(p, FailedError) for each in found.failures for p in each.problems)
    if terms.of_variants and not found.pairs:  # neither side is older, so none is new or broken
        return Verdict.FAILED if fails else Verdict.SKIPPED
    if found.broken and not (terms.of_variants or is_machine_fault(found)):
        return Verdict.BROKEN
    if found.pairs:
        return Verdict.UNDECIDED
    if found.task.measure == Measure.GRAPH_BREAKS and _base_cannot_compile(found):
        return Verdict.SKIPPED
    if fails:
        return Verdict.FAILED
    return Verdict.SKIPPED if found.problems and found.problems[HEAD] else Verdict.NEW


def _base_cannot_compile(found: Measurement) -> bool:
    """Then head can break no graph of its. A timeout or a full machine shows no such thing."""
    problem = found.problems[BASE] if found.problems else None
    return isinstance(problem, FailedError) and not isinstance(
        problem, TimedOutError | MachineFaultError
    )
