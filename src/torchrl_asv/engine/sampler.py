"""The one sampling loop: fresh pairs of processes for each case, until a policy has enough."""

import contextlib
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..builds.builder import Build
from ..stats.rule import Judgement, Verdict
from ..stats.samples import Pair
from ..suite.cases import Case
from ..suite.tasks import Reading, Task
from ..worker.protocol import Costs, Digest, PerCall
from .outcomes import HEAD, FailedError, Outcome, Problems, TimedOutError

# A failure counts when it comes this many times in a row, each time in fresh processes.
ATTEMPTS, ATTEMPTS_AT_TIMEOUT = 3, 2

# The tasks to try in each round. No two rounds share a process.
Plan = Mapping[int, Sequence[Task]]


@dataclass(eq=False)
class Measurement:
    """All that is known of one case on two Builds. It is valid at every moment."""

    task: Task
    pairs: list[Pair] = field(default_factory=list)
    # What else each pair paid on base and on head, where that was asked for.
    costs: list[Sequence[Costs]] = field(default_factory=list)
    digests: list[Sequence[dict[str, Digest]]] = field(default_factory=list)
    # The tries that gave no pair.
    failures: list[Outcome] = field(default_factory=list)
    # Why it can give no more pairs, once that is established.
    problems: Problems | None = None
    outputs: Sequence[str] = ("", "")
    per_call: Sequence[PerCall | None] = (None, None)
    seconds: float = 0
    # The policy's view of the pairs.
    judgement: Judgement = field(default=Judgement(Verdict.UNDECIDED))
    # Whether it has had all the pairs that its policy wants, or can give no more.
    finished: bool = False
    next_round: int = 0
    _failing: int = 0

    @property
    def case(self) -> Case:
        return self.task.case

    @property
    def tries(self) -> int:
        return len(self.pairs) + len(self.failures)

    def add(self, outcome: Outcome) -> None:
        self.outputs = outcome.outputs
        self.seconds = self.seconds + outcome.seconds
        self.next_round = max(self.next_round, outcome.round_number + 1)
        if outcome.pair:
            self.pairs.append(outcome.pair)
            self.per_call = outcome.per_call
            if outcome.costs:
                self.costs.append(outcome.costs)
            if outcome.digests:
                self.digests.append(outcome.digests)
            self._failing = 0
            return
        self.failures.append(outcome)
        self._failing += 1
        problems = outcome.problems
        # An API that base lacks will not appear on a second try.
        absent = problems[0] and not any(isinstance(p, FailedError) for p in problems)
        timed_out = any(isinstance(problem, TimedOutError) for problem in problems)
        needed = ATTEMPTS_AT_TIMEOUT if timed_out else ATTEMPTS
        if problems[0] and not timed_out and "no compiler" in self.task.conditions:
            needed = 1  # each try is long, and base has no graph that head could break
        if self.task.reading in (Reading.GLANCE, Reading.RESULTS):
            needed = 1  # no verdict rests on their failure
        if self.task.case.error or (absent and not self.pairs) or self._failing >= needed:
            self.problems = problems

    @property
    def broken(self) -> bool:
        """Whether head alone gave no value, at each of the last tries."""
        last = self.failures[-self._failing :] if self.problems else []
        return bool(last) and all(f.problems[HEAD] and not f.problems[0] for f in last)


class Executor(Protocol):
    @property
    def jobs(self) -> int:
        """How many pairs it measures at once."""

    def pairs(
        self, builds: Sequence[Build], plan: Plan, wanted: Callable[[Task], bool]
    ) -> Generator[Outcome, None, None]:
        """The plan's tries, in any order. It may leave out those that are no longer `wanted`."""


class Policy(Protocol):
    def update(self, measurement: Measurement) -> None:
        """It has a new pair."""

    def pairs_wanted(self, measurement: Measurement) -> int:
        """0 when it has enough, and otherwise a guess at how many more it needs."""


def sample(
    executor: Executor, builds: Sequence[Build], measurements: Sequence[Measurement], policy: Policy
) -> Generator[Outcome, None, None]:
    """Yields each try once it is recorded. Measurements that have pairs go on from them."""
    by_task = {measurement.task: measurement for measurement in measurements}

    def need(task: Task) -> int:
        measurement = by_task[task]
        pairs = 0 if measurement.problems else policy.pairs_wanted(measurement)
        measurement.finished = not pairs
        return pairs

    while needs := {task: pairs for task in by_task if (pairs := need(task))}:
        # Tasks that need the whole machine are slow, and no other waits for them.
        tasks = [task for task in needs if not task.needs_machine] or list(needs)
        tasks.sort(key=lambda task: not by_task[task].judgement.suspicious)
        needs = {task: needs[task] for task in tasks}
        first = max(by_task[task].next_round for task in needs)
        rounds = range(min(executor.jobs, max(needs.values())))
        plan = {
            first + round_number: [task for task in needs if needs[task] > round_number]
            for round_number in rounds
        }
        with contextlib.closing(executor.pairs(builds, plan, lambda c: need(c) > 0)) as outcomes:
            for outcome in outcomes:
                if not (measurement := by_task[outcome.task]).problems:
                    measurement.add(outcome)
                    if outcome.pair:
                        policy.update(measurement)
                    need(outcome.task)
                    yield outcome
