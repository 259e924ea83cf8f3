"""What a search knows of one case. It asks for a pair of processes only when it needs one."""

import itertools
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from ..stats import rule
from ..stats.rule import Judgement, Rule, Verdict
from ..stats.samples import Pair
from ..support.errors import Error

# A commit, by its place in the range; or a commit with the tensordict of another.
Point = int | tuple[int, int]

# A failure counts when it happens this many times in a row.
ATTEMPTS = 2
# Any span that was compared may get a verdict, so all share the error rate: both halves, at each of
# ten levels, for two steps.
VERDICTS = 40


class Fault(StrEnum):
    BUILD = "does not build"
    FAIL = "fails"
    SKIP = "skips"


@dataclass(frozen=True)
class Problem:
    fault: Fault
    reason: str


Problems = tuple[Problem | None, Problem | None]


class Lab(Protocol):
    def identify(self, point: Point) -> str | Problem:
        """A name for the point's Build, which identical Builds share."""

    def measure(self, base: str, head: str, turn: int) -> Pair | Problems:
        """One fresh pair of processes. `turn` counts the pairs of these two Builds."""


class UnusableError(Exception):
    """A side gives no value. `Evidence.problem` says which, and why."""


class Evidence:
    def __init__(self, lab: Lab, wanted: Verdict, timed: bool, cases: int = 1) -> None:
        """`cases` is the number of cases that this one was chosen from."""
        self.wanted = wanted
        # That of the wanted change's log ratio.
        self.sign = 1 if wanted == Verdict.SLOWER else -1
        self.rule = Rule(max(cases, VERDICTS))
        self._lab = lab
        self._timed = timed
        self._builds: dict[Point, str | Problem] = {}
        self._problems: dict[str, Problem] = {}
        self._working: set[str] = set()
        self._turns: Counter[tuple[str, str]] = Counter()
        self._pairs: dict[tuple[str, str], list[Pair]] = defaultdict(list)
        self._decided: dict[tuple[str, str], Judgement] = {}

    @property
    def unusable(self) -> dict[int, Problem]:
        """The commits that were tried and gave no value."""
        tried = sorted(point for point in self._builds if isinstance(point, int))
        return {commit: problem for commit in tried if (problem := self.problem(commit))}

    def problem(self, point: Point) -> Problem | None:
        """What is known against the point, once it is built."""
        build = self._build(point)
        return build if isinstance(build, Problem) else self._problems.get(build)

    def try_out(self, point: Point) -> Problem | None:
        """The same, once it has run too."""
        build = self._build(point)
        if isinstance(build, str) and build not in self._working and not self.problem(point):
            self._add_pair((build, build))
        return self.problem(point)

    def identical(self, one: Point, other: Point) -> bool:
        return not self.problem(one) and self._build(one) == self._build(other)

    def pairs(self, base: Point, head: Point, least: int = 1) -> list[Pair]:
        """All the pairs of these two points, after making up their number to `least`."""
        while len(self._pairs[builds := self._usable(base, head)]) < least:
            self._add_pair(builds)
        return self._pairs[builds]

    def judge(self, base: Point, head: Point, least: int) -> Judgement:
        pairs = self.pairs(base, head, least)
        pooled = rule.process_variance(self._pairs.values()) if self._timed else None
        return self.rule.judge(pairs, pooled)

    def decide(self, base: Point, head: Point) -> Judgement:
        """Measure until there is a verdict, or the pairs run out. The answer then stands."""
        if self.identical(base, head):
            return Judgement(Verdict.SAME, 1, 1, 1)
        builds = self._usable(base, head)
        if builds not in self._decided:
            for count in itertools.count(1):
                judgement = self.judge(base, head, count)
                if judgement.verdict != Verdict.UNDECIDED or count >= judgement.most_pairs:
                    break
            self._decided[builds] = judgement
        return self._decided[builds]

    def changed(self, base: Point, head: Point) -> bool:
        return self.decide(base, head).verdict == self.wanted

    def difference(self, base: Point, head: Point) -> float:
        """In the case's own unit, for values that have no ratio."""
        return statistics.fmean(pair.head - pair.base for pair in self.pairs(base, head))

    def _build(self, point: Point) -> str | Problem:
        if point not in self._builds:
            self._builds[point] = self._lab.identify(point)
        return self._builds[point]

    def _usable(self, base: Point, head: Point) -> tuple[str, str]:
        if any([self.problem(base), self.problem(head)]):
            raise UnusableError
        return str(self._build(base)), str(self._build(head))

    def _add_pair(self, builds: tuple[str, str]) -> None:
        for _ in range(ATTEMPTS):
            outcome = self._lab.measure(*builds, self._turns[builds])
            self._turns[builds] += 1
            if isinstance(outcome, Pair):
                self._pairs[builds].append(outcome)
                self._working.update(builds)
                return
            problems = outcome
        for build, problem in zip(builds, problems, strict=True):
            if not problem:
                self._working.add(build)
            elif build in self._working:
                raise Error(
                    f"The case ran on a commit and now {problem.fault} on it: {problem.reason}."
                    " A search needs a case that runs every time."
                )
            else:
                self._problems[build] = problem
