"""Stored results, sorted into lines: one machine, one environment and one branch each."""

import functools
import itertools
import math
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..stats.direction import higher_is_better
from ..support.console import quoted
from ..support.hashing import digest
from .cells import Cell, Check, MeasureCheck, State
from .record import Combination, case_name

# Every tagged commit is also on the first line. The second holds commits of no line at all.
RELEASES, OTHERS = "releases", "other commits"
AFFECTED, AUDIT = "affected", "audit"
# In a 99% interval from few pairs, this many standard errors lie on each side.
ERRORS_IN_INTERVAL = 3


class Revision(NamedTuple):
    hash: str
    # Its place among all the repository's commits, which is asv's x axis.
    order: int
    timestamp: int
    subject: str
    tags: tuple[str, ...]


class Point(NamedTuple):
    revision: Revision
    value: float | None
    state: State
    reason: str
    # The standard error of its logarithm, where it was paired.
    error: float | None
    # Names the reference's Build. Only values with one reference compare. Empty for a raw value.
    reference: str
    # The time that was recorded for the reference, on whose scale the value is.
    scale: float = 1
    # Why a scheduled run measured it: `AFFECTED`, `AUDIT`, or for another reason.
    why: str = ""
    # What fresh pairs said of spans that end here.
    checks: tuple[Check, ...] = ()
    measures: tuple[MeasureCheck, ...] = ()

    def rescaled(self, scale: float) -> "Point":
        """On the scale of another host, which recorded its own time for the same reference."""
        if self.value is None or scale == self.scale:
            return self
        return self._replace(value=self.value * scale / self.scale, scale=scale)


class Stretch(NamedTuple):
    """What one environment has of a case's history. Values of two stretches do not compare."""

    line: "Timeline"
    points: list[Point]


@dataclass
class Timeline:
    machine: str
    environment: str
    branch: str
    # Python, and the version of each recorded package.
    versions: dict[str, str]
    variables: dict[str, str]
    paired: bool
    series: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))
    tensordicts: dict[Revision, str | None] = field(default_factory=dict)
    # Its environment, where a newer line would otherwise have the same name.
    distinction: str = ""
    # The commits whose cases were chosen by their change.
    selected: set[str] = field(default_factory=set)
    # Cases that have results of another version of their work.
    restarted: set[str] = field(default_factory=set)
    # The same history in other environments, beyond the borders on each side. The nearest first.
    earlier: list["Timeline"] = field(default_factory=list, repr=False, compare=False)
    later: list["Timeline"] = field(default_factory=list, repr=False, compare=False)

    @property
    def revisions(self) -> list[Revision]:
        return sorted(self.tensordicts, key=lambda revision: revision.order)

    @property
    def name(self) -> str:
        """The line's name, which is a part of the site's addresses."""
        torch = self.versions.get("torch")
        parts = [self.machine, self.branch, torch and f"torch {torch}"]
        parts += [f"{name}={value}" for name, value in self.variables.items()]
        if not self.paired:
            parts.append("raw")
        return " · ".join(filter(None, [*parts, self.distinction]))

    def stretches(self, case: str) -> list[Stretch]:
        """The case's whole history: all of this line's points, and the others' beyond those.

        Neighbours share the commit at their border, where both have measured it.
        """
        found = [Stretch(self, own)] if (own := self.series.get(case)) else []
        for line in self.earlier:
            start = found[0].points[0].revision.order if found else math.inf
            points = [p for p in line.series.get(case, ()) if p.revision.order <= start]
            if points and points[0].revision.order < start:
                found.insert(0, Stretch(line, points))
        for line in self.later:
            end = found[-1].points[-1].revision.order if found else -math.inf
            points = [p for p in line.series.get(case, ()) if p.revision.order >= end]
            if points and points[-1].revision.order > end:
                found.append(Stretch(line, points))
        return found

    def assignments(self) -> str:
        """The variables that a command about this line must start with."""
        variables = {k: v for k, v in self.variables.items() if k != "TORCHRL_ASV_STOCK"}
        return "".join(f"{name}={quoted(value)} " for name, value in variables.items())


class Combined(NamedTuple):
    family: str
    combination: Combination


@dataclass
class History:
    benchmarks: Mapping[str, dict[str, Any]]
    lines: list[Timeline]
    revisions: Mapping[str, Revision]
    # Each branch's commits, with their places on it.
    branches: Mapping[str, Mapping[str, int]]

    @cached_property
    def cases(self) -> dict[str, Combined]:
        return {
            case_name(family, combination): Combined(family, combination)
            for family, benchmark in sorted(self.benchmarks.items())
            for combination in itertools.product(*benchmark["params"])
        }

    @property
    def branch_lines(self) -> list[Timeline]:
        """Those of the config's branches: neither the releases nor the other commits."""
        return [line for line in self.lines if line.branch in self.branches]

    def benchmark(self, case: str) -> dict[str, Any]:
        return self.benchmarks[self.cases[case].family]

    def higher_is_better(self, case: str) -> bool:
        return higher_is_better(self.benchmark(case))


def point_of(revision: Revision, cell: Cell) -> Point:
    low = cell.stats_ci_99_a or 0
    high = cell.stats_ci_99_b or 0
    error = None
    if cell.pairs and 0 < low <= high:
        error = math.log(high / low) / 2 / ERRORS_IN_INTERVAL
    reference, scale = "", 1.0
    if cell.reference:
        reference = _build_name(cell.reference.commit, cell.reference.tensordict)
        scale = cell.reference.seconds
    return Point(
        revision,
        cell.value,
        cell.state,
        cell.reason,
        error,
        reference,
        scale,
        why=sys.intern(cell.why),
        checks=cell.checks,
        measures=cell.measures,
    )


@functools.cache
def _build_name(commit: str, tensordict: str) -> str:
    return digest(commit, tensordict)[:8]
