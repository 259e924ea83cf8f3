"""The one model of a regression, which the command, the site and the alerts share."""

import dataclasses
import functools
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..stats.direction import cost_ratio
from ..stats.measures import MEASURES, Measure
from ..stats.rule import DEFAULT_FLOOR, Verdict
from ..suite.acceptance import Acceptance, for_case
from ..support.console import quoted
from .steps import Level, present
from .timelines import AFFECTED, History, Point, Revision, Timeline

# Each case's levels, for each reference; and those of each line, by its place in the history's.
CaseLevels = Mapping[str, list[list[Level]]]
Fits = Sequence[CaseLevels]
PULL_REQUEST = re.compile(r"\(#(\d+)\)\s*$|^Merge pull request #(\d+)")


class State(StrEnum):
    OPEN = "open"
    ACCEPTED = "accepted"
    RECOVERED = "recovered"


@dataclass(frozen=True)
class Filters:
    """asv's `regressions_thresholds` and `regressions_first_commits`."""

    thresholds: Mapping[str, float]
    # The commits before each first one. None leaves the cases out.
    too_early: Mapping[str, frozenset[str] | None]

    def admit(self, name: str, branch: str, start: Revision, ratio: float | None) -> bool:
        """`start` is the last commit before the change."""
        label = f"{name}@{branch}"
        least = [value for regex, value in self.thresholds.items() if re.match(regex, label)]
        early = [commits for regex, commits in self.too_early.items() if re.match(regex, label)]
        large = not ratio or max(ratio, 1 / ratio) > 1 + max(least, default=0)
        return large and all(commits is not None and start.hash not in commits for commits in early)


@dataclass(frozen=True)
class Shift:
    """A case's move from one level to the next, for better or worse."""

    case: str
    line: Timeline
    before: Level
    after: Level
    # The levels that follow it.
    later: Sequence[Level]
    # Whether its reference is the series' present one.
    current: bool
    higher_is_better: bool = False
    # What its levels are of, if not the case's own value.
    measure: Measure | None = None
    unit: str = ""

    @property
    def span(self) -> tuple[Revision, Revision]:
        return self.before.points[-1].revision, self.after.points[0].revision

    @property
    def hashes(self) -> tuple[str, str]:
        old, new = self.span
        return old.hash, new.hash

    @property
    def kind(self) -> str:
        return "drift" if self.after.approach else "step"

    @property
    def worse(self) -> bool:
        return self.cost(self.after.value) > self.cost(self.before.value)

    def cost(self, value: float | None) -> float:
        """The value, with the sign that makes more of it worse."""
        assert value is not None
        return -value if self.higher_is_better else value

    @property
    def ratio(self) -> float | None:
        positive = min(self.before.value, self.after.value) > 0
        return self.after.value / self.before.value if positive else None

    @property
    def size(self) -> float:
        return abs(math.log(self.ratio or 1e9))

    @property
    def recovery(self) -> Point | None:
        """For a change for the worse: the first later point that is back at the old level."""
        halfway = math.sqrt(cost_ratio(self.ratio, self.higher_is_better) or 1)
        slack = cost_ratio(min(DEFAULT_FLOOR, halfway), self.higher_is_better) or 1
        back = self.cost(self.before.value * slack)
        return next((lvl.points[0] for lvl in self.later if self.cost(lvl.value) <= back), None)

    @property
    def check(self) -> Verdict | None:
        """What fresh pairs said of exactly its span."""
        verdicts = [verdict for checked, verdict in self._checks() if checked == self.hashes]
        return verdicts[-1] if verdicts else None

    @property
    def refuted(self) -> bool:
        return self.worse and self.check in (Verdict.SAME, Verdict.FASTER)

    @property
    def confirmed(self) -> bool:
        """Whether fresh pairs have shown a slowdown over its span, or over a part of that."""
        inside = {point.revision.hash for point in self._points}
        return any(
            verdict == Verdict.SLOWER and since in inside for (since, _), verdict in self._checks()
        )

    @property
    def _points(self) -> tuple[Point, ...]:
        return (self.before.points[-1], *self.after.approach, self.after.points[0])

    def _checks(self) -> Iterator[tuple[tuple[str, str], Verdict]]:
        """Those that end within it, each with its span."""
        for previous, point in itertools.pairwise(self._points):
            for check in point.checks:
                yield (check.since or previous.revision.hash, point.revision.hash), check.verdict

    def find_command(self) -> str:
        old, new = self.hashes
        measure = f"TORCHRL_ASV_MEASURE={self.measure} " if self.measure else ""
        program = "asv find" if self.worse else "asv find --invert"
        arguments = f"{old[:12]}..{new[:12]} {quoted(self.case)}"
        return f"{self.line.assignments()}{measure}{program} {arguments}"

    def next_command(self, commits: int) -> str:
        """The one that reproduces it, and where several `commits` may hold it, searches them."""
        tensordicts = {self.line.tensordicts.get(revision) for revision in self.span}
        if commits > 1 or len(tensordicts) > 1 or self.measure:
            return self.find_command()
        old, new = self.hashes
        arguments = f"{old[:12]} {new[:12]} -b {quoted(self.case)}"
        return f"{self.line.assignments()}asv continuous {arguments}"


@dataclass(frozen=True)
class Regression:
    shift: Shift
    # Oldest first. Any of them may hold the change.
    commits: Sequence[str]
    # The first point that is back at the old level.
    recovery: Point | None
    acceptance: Acceptance | None

    @property
    def accepted(self) -> bool:
        shift = self.shift
        slowdown = cost_ratio(shift.ratio, shift.higher_is_better)
        if shift.measure:
            slowdown = MEASURES[shift.measure].slowdown(shift.before.value, shift.after.value)
        return bool(self.acceptance and self.acceptance.covers(slowdown))

    @property
    def state(self) -> State:
        if self.recovery:
            return State.RECOVERED
        return State.ACCEPTED if self.accepted else State.OPEN

    @property
    def missed(self) -> bool:
        """Whether a scheduled run held that its one commit does not reach the case."""
        selected = len(self.commits) == 1 and self.commits[0] in self.shift.line.selected
        return selected and self.shift.after.points[0].why not in (AFFECTED, "")

    @property
    def command(self) -> str:
        return self.shift.next_command(len(self.commits))


def shifts(history: History, fits: Fits, filters: Filters) -> Iterator[Shift]:
    """Releases leave their branch at different times, so only a branch's own line has any."""
    of_line = {id(line): cases for line, cases in zip(history.lines, fits, strict=True)}
    for line, cases in zip(history.lines, fits, strict=True):
        if line.branch not in history.branches:
            continue
        for name, runs in cases.items():
            newest = present(runs)
            rate, unit = history.higher_is_better(name), history.benchmark(name).get("unit", "")
            for run in runs:
                levels = run
                if run is newest and len(run) > 1:
                    for other in line.later:
                        levels = _continued(levels, present(of_line[id(other)].get(name, [])))
                steps = (
                    Shift(name, line, before, after, levels[place:], run is newest, rate, unit=unit)
                    for place, (before, after) in enumerate(itertools.pairwise(run), 2)
                )
                for shift in _unrefuted(steps):
                    if filters.admit(name, line.branch, shift.span[0], shift.ratio):
                        yield shift


def _continued(levels: list[Level], beyond: Sequence[Level]) -> list[Level]:
    """With the steps beyond a border, on this side's scale. The border itself is no step."""
    last = levels[-1]
    beyond = [
        lvl for lvl in beyond if lvl.points[-1].revision.order >= last.points[-1].revision.order
    ]

    def moved(value: float) -> float:
        start = beyond[0].value
        return (
            value * last.value / start if min(last.value, start) > 0 else value - start + last.value
        )

    return [*levels, *(dataclasses.replace(lvl, value=moved(lvl.value)) for lvl in beyond[1:])]


def _unrefuted(steps: Iterable[Shift]) -> Iterator[Shift]:
    """Fresh pairs speak only for their span. What refuted steps add up to is still a drift."""
    for refuted, group in itertools.groupby(steps, lambda step: step.refuted):
        if not refuted:
            yield from group
            continue
        whole = functools.reduce(_joined, group)
        if whole.refuted:
            whole = _past_its_check(whole)
        if not whole.refuted:
            yield whole


def _joined(first: Shift, second: Shift) -> Shift:
    between = (*first.after.approach, *first.after.points, *second.after.approach)
    after = dataclasses.replace(second.after, approach=between)
    return dataclasses.replace(second, before=first.before, after=after)


def _past_its_check(shift: Shift) -> Shift:
    """Where the level is worse than the point that was checked: the shift up to that level."""
    level, checked = shift.after, shift.cost(shift.after.points[0].value)
    if shift.cost(level.value) - checked <= abs(checked) * (DEFAULT_FLOOR - 1):
        return shift
    costs = [shift.cost(point.value) for point in level.points]
    reached = next(n for n, cost in enumerate(costs) if cost >= shift.cost(level.value))
    approach = (*level.approach, *level.points[:reached])
    return dataclasses.replace(shift, after=Level(level.points[reached:], level.value, approach))


def among(
    found: Iterable[Shift], history: History, accepted: Callable[[str], Sequence[Acceptance]]
) -> list[Regression]:
    """Open ones first, and the largest first. `accepted` gives the trailers of a range."""
    lines = {branch: list(places) for branch, places in history.branches.items()}
    regressions = []
    for shift in (shift for shift in found if shift.worse):
        recovery = shift.recovery
        if recovery or shift.current:  # after a new reference, nothing tells whether it still holds
            old, new = (history.branches[shift.line.branch][end] for end in shift.hashes)
            trailers = accepted("..".join(shift.hashes))
            commits = lines[shift.line.branch][old + 1 : new + 1]
            regressions.append(Regression(shift, commits, recovery, for_case(trailers, shift.case)))
    return sorted(regressions, key=lambda r: (list(State).index(r.state), -r.shift.size))


def by_cause(regressions: Iterable[Regression]) -> list[list[Regression]]:
    """Those of the same commits go together, in their order."""
    groups = defaultdict(list)
    for regression in regressions:
        groups[regression.shift.span].append(regression)
    return list(groups.values())


def pull_request(revision: Revision) -> int | None:
    number = PULL_REQUEST.search(revision.subject)
    return int(number[1] or number[2]) if number else None
