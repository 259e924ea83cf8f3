"""The one model of a regression, which the command, the site and the alerts share."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..stats.rule import DEFAULT_FLOOR, Verdict
from ..suite.acceptance import Acceptance, for_case
from ..support.console import quoted
from .steps import Level
from .timelines import AFFECTED, History, Point, Revision, Timeline

# For each line, by its place in the history's: each case's levels, for each reference.
Fits = Sequence[Mapping[str, list[list[Level]]]]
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

    @property
    def span(self) -> tuple[Revision, Revision]:
        return self.before.points[-1].revision, self.after.points[0].revision

    @property
    def kind(self) -> str:
        return "drift" if self.after.approach else "step"

    @property
    def worse(self) -> bool:
        return self.after.value > self.before.value

    @property
    def ratio(self) -> float | None:
        positive = min(self.before.value, self.after.value) > 0
        return self.after.value / self.before.value if positive else None

    @property
    def size(self) -> float:
        return abs(math.log(self.ratio or 1e9))

    @property
    def check(self) -> str:
        """What fresh pairs said of it."""
        points = (*self.after.approach, self.after.points[0])
        return next((point.check for point in reversed(points) if point.check), "")

    def command(self, program: str = "find") -> str:
        old, new = (revision.hash[:12] for revision in self.span)
        words = (
            f"{'--invert ' * (not self.worse)}{old}..{new}"
            if program == "find"
            else f"{old} {new} -b"
        )
        return f"{self.line.assignments()}asv {program} {words} {quoted(self.case)}"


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
        return bool(self.acceptance and self.acceptance.covers(self.shift.ratio))

    @property
    def state(self) -> State:
        return State.RECOVERED if self.recovery else State.ACCEPTED if self.accepted else State.OPEN

    @property
    def confirmed(self) -> bool:
        return self.shift.check == Verdict.SLOWER

    @property
    def missed(self) -> bool:
        """Whether a scheduled run held that its one commit does not reach the case."""
        selected = len(self.commits) == 1 and self.commits[0] in self.shift.line.selected
        return selected and self.shift.after.points[0].why not in (AFFECTED, "")

    @property
    def command(self) -> str:
        """The one that reproduces it, and where several commits may hold it, searches them."""
        tensordicts = {self.shift.line.tensordicts[revision] for revision in self.shift.span}
        return self.shift.command(
            "find" if self.commits[1:] or len(tensordicts) > 1 else "continuous"
        )


def shifts(history: History, fits: Fits, filters: Filters) -> Iterator[Shift]:
    """Releases leave their branch at different times, so only a branch's own line has any."""
    for line, cases in zip(history.lines, fits, strict=True):
        for name, runs in cases.items() if line.branch in history.branches else ():
            newest = max(runs, key=lambda run: run[-1].points[-1].revision.order, default=None)
            for run in runs:
                for place, (before, after) in enumerate(itertools.pairwise(run), 2):
                    shift = Shift(name, line, before, after, run[place:], run is newest)
                    refuted = shift.worse and shift.check in (Verdict.SAME, Verdict.FASTER)
                    if not refuted and filters.admit(name, line.branch, shift.span[0], shift.ratio):
                        yield shift


def among(
    found: Iterable[Shift], history: History, accepted: Callable[[str], Sequence[Acceptance]]
) -> list[Regression]:
    """Open ones first, and the largest first. `accepted` gives the trailers of a range."""
    lines = {branch: list(places) for branch, places in history.branches.items()}
    regressions = []
    for shift in (shift for shift in found if shift.worse):
        back = shift.before.value * min(DEFAULT_FLOOR, math.sqrt(shift.ratio or 1))
        recovery = next((level.points[0] for level in shift.later if level.value <= back), None)
        if recovery or shift.current:  # after a new reference, nothing tells whether it still holds
            old, new = (history.branches[shift.line.branch][end.hash] for end in shift.span)
            trailers = accepted("..".join(end.hash for end in shift.span))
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
