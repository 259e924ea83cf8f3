"""Times what a change's candidates need, as soon as each is known. The others get their proofs."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..engine.policies import UntilDecided
from ..engine.sampler import Measurement
from ..selection.picks import ALWAYS_TIMED, Candidates
from ..stats.findings import FAILS, State, exit_status
from ..stats.measures import Measure
from ..stats.rule import PAIRS_FOR_CHANGE
from ..suite.cases import Case
from ..suite.tasks import Reading, Task
from ..support.clock import clock
from ..support.console import count, say
from . import judging
from .evidence import Evidence
from .sampling import Sampling

# Tracing stops for timing after this long, and then after twice as long each time.
FIRST_STRETCH_SECONDS = 12
TIMED_AT_ONCE = 16
# Once the check has failed, no further case is begun after this long.
ENOUGH_SECONDS = 45
# Pairs that differ by more than this make a case give way to steadier ones.
SCATTER = 0.04


@dataclass
class Choosing:
    sampling: Sampling
    candidates: Candidates
    # It traces for about so many seconds, which adds to the candidates.
    advance: Callable[[float], None]
    reading: Reading = Reading.COSTS
    # Whether every case that meets the change is timed, so that none stands for another.
    every_case: bool = False
    # The cases that were measured before any trace. Their pairs speak for them.
    first: Mapping[Case, Evidence] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _timed: dict[Case, Evidence] = field(default_factory=dict)
    _untimed: dict[Case, Evidence] = field(default_factory=dict)
    _started: float = field(default_factory=clock.now)

    def run(self) -> None:
        if isinstance(policy := self.sampling.policy, UntilDecided):
            policy.gives_way = self._gives_way
        seconds = FIRST_STRETCH_SECONDS
        while not self._has_enough():
            if due := self._due():
                self._time(due[:TIMED_AT_ONCE])
            elif self.candidates.waiting:
                self.advance(seconds)
                seconds *= 2
            elif compiled := self._unchecked():
                self._gather([Task(case, Measure.GRAPH_BREAKS, self.reading) for case in compiled])
            else:
                return
        self.notes.append("The check had already failed, so the remaining cases were not run.")

    def evidence(self) -> list[Evidence]:
        """Of every chosen case, as things stand. One with neither pairs nor a proof is open."""
        found, candidates = {**self.first, **self._timed}, self.candidates
        unrun = (*candidates.nominated, *candidates.to_time(), *candidates.waiting)
        for case in (*unrun, *self._unchecked()):
            if case not in found:
                found[case] = self._evidence_of(Task(case, None, self.reading))
        needed = set(candidates.to_time())
        for case, each in found.items():
            each.cleared, each.stood_for_by = "", ()
            contact = candidates.contacts.get(case)
            if not contact or case in self.first or case in self._unchecked():
                continue
            if case in self._timed:
                if self._state(each) == State.CLOSE_CALL and self._gives_way(each.own):
                    each.stood_for_by = self._steady_beside(case)[:ALWAYS_TIMED]
            elif contact.cleared:
                each.cleared = contact.cleared
            elif case not in needed:
                each.stood_for_by = self._stand_ins(case)[:ALWAYS_TIMED]
        return list(found.values())

    def _evidence_of(self, task: Task) -> Evidence:
        return self._untimed.setdefault(task.case, Evidence(Measurement(task)))

    def _due(self) -> list[Case]:
        """Those that can wait come after the other wanted ones, and after every trace."""
        wanted = self._wanted()
        pressing = [case for case in wanted if not self.candidates.can_wait(case)]
        return pressing if pressing or self.candidates.waiting else wanted

    def _wanted(self) -> list[Case]:
        """Those that need pairs by their traces; then those for which no case can stand."""
        candidates = self.candidates
        if first := [case for case in candidates.to_time() if case not in self._timed]:
            return first
        rest = [
            case
            for case, contact in candidates.contacts.items()
            if case in candidates.nominated and case not in self._timed and not contact.cleared
        ]
        return sorted((case for case in rest if not self._stand_ins(case)), key=candidates.urgency)

    def _unchecked(self) -> list[Case]:
        compiled = self.candidates.to_check_for_breaks() if self.reading == Reading.COSTS else []
        return [case for case in compiled if case not in self._timed]

    def _time(self, cases: Sequence[Case]) -> None:
        in_all = f", {len(self._timed) + len(cases)} in all" if self._timed else ""
        say(f"Timing {count(len(cases), 'more case' if self._timed else 'case')}{in_all}")
        contacts = self.candidates.contacts
        self.candidates.timed.update(cases)
        self._gather(
            [Task(c, None, self.reading, has_workers=contacts[c].has_workers) for c in cases]
        )

    def _gather(self, tasks: Sequence[Task]) -> None:
        self._timed |= {t.case: self.first.get(t.case) or Evidence(Measurement(t)) for t in tasks}
        if isinstance(policy := self.sampling.policy, UntilDecided):
            by_edit = defaultdict(set)
            for case in self._timed:
                for edit in self.candidates.contacts[case].edits:
                    by_edit[edit].add(case)
            policy.edits = list(by_edit.values())
        self.sampling.gather(list(self._timed.values()))

    def _beside(self, case: Case) -> list[Evidence]:
        """The other timed cases that meet a part of the change which this one meets."""
        contacts = self.candidates.contacts
        return [
            each
            for other, each in self._timed.items()
            if other != case
            and not each.own.task.measure
            and contacts[other].marks & contacts[case].marks
        ]

    def _steady_beside(self, case: Case) -> list[Case]:
        """Those of them that are no slower, if together they meet all that this one does."""
        answered = (State.CLEARED, State.BETTER)
        steady = [each.case for each in self._beside(case) if self._state(each) in answered]
        covered = self.candidates.contacts[case].marks <= self.candidates.marks_of(steady)
        return steady if covered else []

    def _stand_ins(self, case: Case) -> list[Case]:
        """None while any of them has changed, or may have.

        A gain is not followed into the cases with workers, each of which takes half a minute.
        """
        beside = self._beside(case)
        if self.every_case or any(map(self._may_be_worse, beside)):
            return []
        is_costly = case.erratic or self.candidates.contacts[case].has_workers
        if not is_costly and any(each.own.judgement.suspicious for each in beside):
            return []
        return [each.case for each in beside]

    def _may_be_worse(self, evidence: Evidence) -> bool:
        own, measures = evidence.own, judging.of_measures(evidence, self.sampling.terms)
        answered = self._state(evidence) in (State.CLEARED, State.CLOSE_CALL, State.BETTER)
        worse = (State.OPEN, State.WORSE, State.ACCEPTED)
        troubled = own.failures or own.judgement.looks_slower
        return not answered or bool(troubled) or any(f.state in worse for f in measures)

    def _gives_way(self, measurement: Measurement) -> bool:
        """Whether it scatters, shows no sign of a slowdown, and steadier cases answer for it."""
        case, pairs = measurement.case, measurement.pairs
        if len(pairs) < PAIRS_FOR_CHANGE or self.candidates.contacts[case].costs_more:
            return False
        judgement = measurement.judgement
        if (
            judgement.looks_slower
            or judgement.alarming(self.sampling.terms.rule.margin)
            or not case.timed
        ):
            return False
        scatter = statistics.stdev(pair.head / (pair.base or 1) for pair in pairs)
        return scatter > SCATTER and bool(self._steady_beside(case))

    def _state(self, evidence: Evidence) -> State:
        return judging.of_pairs_alone(evidence.own, self.sampling.terms).state

    def _fails(self) -> bool:
        terms, timed = self.sampling.terms, {**self.first, **self._timed}.values()
        found = [judging.of_case(each, terms) for each in timed]
        found += [f for each in timed for f in judging.of_measures(each, terms)]
        return exit_status(found) == FAILS

    def has_failed_late(self) -> bool:
        late = clock.now() - self._started > ENOUGH_SECONDS and not self.every_case
        return late and self._fails()

    def _has_enough(self) -> bool:
        return self.has_failed_late() and bool(self._wanted() or self.candidates.waiting)
