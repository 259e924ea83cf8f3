"""Stored results, sorted into lines: one machine, one environment and one branch each."""

import itertools
import math
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..support.console import quoted
from .record import Cell, Combination, case_name, value_of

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
    # "ok", "failed" or "skipped".
    state: str
    reason: str
    # The standard error of its logarithm, where it was paired.
    error: float | None
    # Only values with one reference compare. Empty for a raw value.
    reference: str
    # Why a scheduled run measured it: `AFFECTED`, `AUDIT`, or for another reason.
    why: str = ""
    # The verdict of fresh pairs on the step that ends here, once they were taken.
    check: str = ""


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

    @property
    def revisions(self) -> list[Revision]:
        return sorted(self.tensordicts, key=lambda revision: revision.order)

    @property
    def name(self) -> str:
        """The site's addresses hold it."""
        torch = self.versions.get("torch")
        parts = [self.machine, self.branch, torch and f"torch {torch}"]
        parts += [f"{name}={value}" for name, value in self.variables.items()]
        return " · ".join(filter(None, [*parts, "raw" * (not self.paired), self.distinction]))

    def assignments(self) -> str:
        """The variables that a command about this line must start with."""
        variables = {k: v for k, v in self.variables.items() if k != "TORCHRL_ASV_STOCK"}
        return "".join(f"{name}={quoted(value)} " for name, value in variables.items())

    @property
    def times(self) -> str:
        return "paired" if self.paired else "raw"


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


def point_of(revision: Revision, cell: Cell) -> Point:
    value, note = value_of(cell), cell.get("note", {})
    state = "ok" if value is not None else "skipped" if "result" in cell else "failed"
    low, high = cell.get("stats_ci_99_a", 0), cell.get("stats_ci_99_b", 0)
    error = None
    if note.get("pairs") and 0 < low <= high:
        error = math.log(high / low) / 2 / ERRORS_IN_INTERVAL
    reference = sys.intern(note["reference"][0]) if note.get("reference") else ""
    reason, why, check = note.get("reason", ""), note.get("why", ""), note.get("check", "")
    return Point(revision, value, state, reason, error, reference, sys.intern(why), check)
