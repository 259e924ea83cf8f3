"""Finds the steps in a range of commits. docs/find.md explains the method."""

import contextlib
import itertools
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import StrEnum

from ..stats.rule import DEFAULT_FLOOR, Judgement, Verdict
from .evidence import Evidence, Fault, UnusableError, changed, sign

# The commits after the first, up to and including the second.
Span = tuple[int, int]

# The pairs that each half may get before the search takes the likelier one.
MOST_STEERING_PAIRS = 6
# Up to this many commits are tried one by one for one that works; more, at doubling distances.
FEW_COMMITS = 12


class Kind(StrEnum):
    COMMIT = "commit"
    # The commits around the step give no value.
    HIDDEN = "hidden"
    # The span has a change, and no part of it was shown to have one.
    SPREAD = "spread"
    BROKEN = "broken"


@dataclass(frozen=True)
class Step:
    kind: Kind
    span: Span


@dataclass
class Result:
    # The outermost commits that give a value; None if none was found.
    ends: Span | None = None
    overall: Judgement | None = None
    steps: list[Step] = field(default_factory=list)
    # Spans beside the steps in which a further change is neither shown nor ruled out.
    doubts: list[Span] = field(default_factory=list)


class Search:
    def __init__(
        self,
        evidence: Evidence,
        last: int,
        likely: Callable[[Span], Collection[int]] = lambda _: (),
        cheap: Callable[[int], bool] = lambda _: True,
    ) -> None:
        """Commits are 0 to `last`. `likely` gives those of a span that can reach the case.

        The others are tried only when these do not explain a change. Near the middle of a span, a
        commit that is `cheap` to build goes first.
        """
        self._evidence = evidence
        self._last = last
        self._find_likely = likely
        self._cheap = cheap
        self._likely: Collection[int] = ()
        self._sign = sign(evidence.wanted)
        # Valid at every moment, so an interrupted search can report it.
        self.result = Result()

    def run(self) -> Result:
        result = self.result
        if (ends := self.working_ends()) and ends[0] < ends[1]:
            result.overall = self._evidence.decide(*ends)
            if result.overall.verdict == self._evidence.wanted:
                self._likely = self._find_likely(ends)
                self._locate(*ends)
                result.steps.sort(key=lambda step: step.span)
                self._join_spreads()
        return result

    def working_ends(self) -> Span | None:
        """Moves each end inward until it gives a value, and records a lasting break as a step."""
        with contextlib.suppress(UnusableError):
            if not self._evidence.identical(0, self._last):
                self._evidence.judge(0, self._last, 1)
        good, bad = 0, self._last
        if self._evidence.try_out(good):
            if not (edge := self._edge(good, bad, None)):
                return None
            good = edge[0]
        if problem := self._evidence.try_out(bad):
            edge = self._edge(bad, good, problem.fault)
            assert edge
            self.result.steps = [Step(Kind.BROKEN, edge)]
            bad = edge[0]
        self.result.ends = good, bad
        return good, bad

    def _edge(self, start: int, limit: int, fault: Fault | None) -> tuple[int, int] | None:
        """The working commit nearest to `start`, and the nearest to that one with the fault."""
        reach, direction = abs(limit - start), 1 if limit > start else -1
        doubling = [2**power for power in range(reach.bit_length())]
        distances = range(1, reach) if reach <= FEW_COMMITS else doubling
        outward = (start + direction * distance for distance in (*distances, reach))
        works = None
        fails = start
        passed = set()
        while True:
            if works is None:
                commit = next(outward, None)
            else:
                commit = self._between(min(works, fails), max(works, fails), passed)
            if commit is None:
                return None if works is None else (works, fails)
            problem = self._evidence.try_out(commit)
            if not problem:
                works = commit
            elif fault in (None, problem.fault):
                fails = commit
            else:
                passed.add(commit)

    def _between(self, low: int, high: int, unusable: Collection[int]) -> int | None:
        """The commit to try next: the middle of the longest run without an unusable one."""
        inside = range(low + 1, high)
        likely = [c for c in inside if c in self._likely or c in unusable]
        parent = inside[-1:] if high in self._likely else ()
        for commits in (likely, parent, inside):
            groups = itertools.groupby(commits, lambda commit: commit in unusable)
            if longest := max((list(run) for bad, run in groups if not bad), key=len, default=[]):
                middle, reach = len(longest) // 2, len(longest) // 3
                near = sorted(
                    range(middle - reach, middle + reach + 1), key=lambda n: abs(n - middle)
                )
                return next(filter(self._cheap, (longest[n] for n in near)), longest[middle])
        return None

    def _locate(self, low: int, high: int) -> None:
        """Record the steps of a span whose change is confirmed."""
        path: list[tuple[Span, Span | None]] = [((low, high), None)]
        while halves := self._halve(*path[-1][0]):
            path.append(halves)
        # Back up until a change is confirmed. That also undoes a wrong turn.
        for span, other in reversed(path):
            if changed(self._evidence, *span):
                self.result.steps.append(Step(self._kind(*span), span))
                break
            if other and changed(self._evidence, *other):
                span = other
                self._locate(*span)
                break
        for rest in ((low, span[0]), (span[1], high)):
            if changed(self._evidence, *rest):
                self._locate(*rest)
            elif self._evidence.decide(*rest).verdict == Verdict.UNDECIDED:
                self.result.doubts.append(rest)

    def _kind(self, low: int, high: int) -> Kind:
        if high - low == 1:
            return Kind.COMMIT
        hidden = self._between(low, high, self._evidence.unusable) is None
        return Kind.HIDDEN if hidden else Kind.SPREAD

    def _halve(self, low: int, high: int) -> tuple[Span, Span] | None:
        """The half with more of the change, then the other; None if there is no way further in."""
        while (middle := self._between(low, high, self._evidence.unusable)) is not None:
            left, right = (low, middle), (middle, high)
            if self._evidence.identical(*left):
                return right, left
            if self._evidence.identical(*right):
                return left, right
            with contextlib.suppress(UnusableError):
                lead = self._lead(left, right)
                return (left, right) if lead >= 0 else (right, left)
        return None

    def _lead(self, left: Span, right: Span) -> float:
        """By how much the left half has more of the change. Close calls get more pairs."""
        evidence = self._evidence
        for count in range(1, MOST_STEERING_PAIRS + 1):
            one, other = (self._size(evidence.judge(*half, count)) for half in (left, right))
            if one is None or other is None:  # too few pairs for an interval, or values of zero
                lead = self._sign * (evidence.difference(*left) - evidence.difference(*right))
                if count > 1:
                    break
                continue
            lead = one[0] - other[0]
            both = all(size > reach for size, reach in (one, other))
            neither = all(size + reach < math.log(DEFAULT_FLOOR) for size, reach in (one, other))
            if abs(lead) > math.hypot(one[1], other[1]) or both or neither:
                break
        return lead

    def _size(self, judgement: Judgement) -> tuple[float, float] | None:
        """The log ratio in the wanted direction, and how far its interval reaches."""
        cost = judgement.as_cost()
        if cost.ratio is None or cost.high is None:
            return None
        return self._sign * math.log(cost.ratio), math.log(cost.high / cost.ratio)

    def _join_spreads(self) -> None:
        """A slow slide is found piece by piece. Report it whole, with its too-small remainders."""
        result = self.result
        assert result.ends
        groups = itertools.groupby(result.steps, lambda step: step.kind == Kind.SPREAD)
        runs = [(spread, list(steps)) for spread, steps in groups]
        joined = []
        for index, (spread, steps) in enumerate(runs):
            if spread:
                before = runs[index - 1][1][-1].span[1] if index else result.ends[0]
                after = runs[index + 1][1][0].span[0] if runs[index + 1 :] else result.ends[1]
                low, high = steps[0].span[0], steps[-1].span[1]
                low = before if self._leans(before, low) else low
                high = after if self._leans(high, after) else high
                if changed(self._evidence, low, high):
                    steps = [Step(Kind.SPREAD, (low, high))]
                    result.doubts = [d for d in result.doubts if not low <= d[0] < high]
            joined += steps
        result.steps = joined

    def _leans(self, low: int, high: int) -> bool:
        size = self._size(self._evidence.decide(low, high))
        return size is not None and size[0] > size[1]
