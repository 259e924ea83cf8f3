"""The one sampling loop: fresh pairs of processes for each case, until a policy has enough."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..builds.builder import Build
from ..stats.rule import Judgement, Verdict
from ..stats.samples import Pair
from ..suite.cases import Case
from .outcomes import HEAD, FailedError, Outcome, Problems, TimedOutError

# A failure counts when it comes this many times in a row, each time in fresh processes.
ATTEMPTS, ATTEMPTS_AT_TIMEOUT = 3, 2


@dataclass(eq=False)
class Measurement:
    """All that is known of one case on two Builds. It is valid at every moment."""

    case: Case
    pairs: list[Pair] = field(default_factory=list)
    # The tries that gave no pair.
    failures: list[Outcome] = field(default_factory=list)
    # Why it can give no more pairs, once that is established.
    problems: Problems | None = None
    outputs: Sequence[str] = ("", "")
    seconds: float = 0
    # The policy's view of the pairs.
    judgement: Judgement = field(default=Judgement(Verdict.UNDECIDED))
    _failing: int = 0

    @property
    def tries(self) -> int:
        return len(self.pairs) + len(self.failures)

    def add(self, outcome: Outcome) -> None:
        self.outputs, self.seconds = outcome.outputs, self.seconds + outcome.seconds
        if outcome.pair:
            self.pairs.append(outcome.pair)
            self._failing = 0
            return
        self.failures.append(outcome)
        self._failing += 1
        problems = outcome.problems
        # An API that base lacks will not appear on a second try.
        absent = problems[0] and not any(isinstance(p, FailedError) for p in problems)
        timed_out = any(isinstance(problem, TimedOutError) for problem in problems)
        needed = ATTEMPTS_AT_TIMEOUT if timed_out else ATTEMPTS
        if self.case.error or (absent and not self.pairs) or self._failing >= needed:
            self.problems = problems

    @property
    def broken(self) -> bool:
        """Whether head alone gave no value, at each of the last tries."""
        last = self.failures[-self._failing :] if self.problems else []
        return bool(last) and all(f.problems[HEAD] and not f.problems[0] for f in last)


class Executor(Protocol):
    def pairs(
        self, builds: Sequence[Build], cases: Sequence[Case], turn: int
    ) -> Generator[Outcome, None, None]:
        """One try at each case, in any order, in processes that no other turn has used."""


class Policy(Protocol):
    def update(self, measurement: Measurement) -> None:
        """It has a new pair."""

    def pairs_wanted(self, measurement: Measurement) -> int:
        """0 when it has enough, and otherwise a guess at how many more it needs."""


def sample(
    executor: Executor, builds: Sequence[Build], measurements: Sequence[Measurement], policy: Policy
) -> Iterator[Outcome]:
    """Yields each try once it is recorded. Measurements that have pairs go on from them."""
    while waiting := {m.case: m for m in measurements if not m.problems and policy.pairs_wanted(m)}:
        turn = max(measurement.tries for measurement in waiting.values())
        with contextlib.closing(executor.pairs(builds, list(waiting), turn)) as outcomes:
            for outcome in outcomes:
                waiting[outcome.case].add(outcome)
                if outcome.pair:
                    policy.update(waiting[outcome.case])
                yield outcome
