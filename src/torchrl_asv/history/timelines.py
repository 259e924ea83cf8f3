"""Stored results, sorted into lines: one machine, one environment and one branch each."""

import itertools
import math
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..git.repository import Repository
from ..support.console import count, quoted, say
from .record import Cell, Combination, Record, case_name, recipe_of, value_of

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


def load(
    records: Iterable[Record],
    benchmarks: Mapping[str, dict[str, Any]],
    repository: Repository,
    branch_names: Sequence[str],
    only: Collection[str] | None = None,
) -> History:
    revisions = _revisions(repository)
    branches = {
        name: {known: place for place, known in enumerate(reversed(repository.hashes(name)))}
        for name in branch_names
    }
    history = History(benchmarks, [], revisions, branches)
    cases, unknown = history.cases, set()
    lines: dict[tuple[Any, ...], Timeline] = {}
    for record in records:
        if only is not None and record.commit not in only:
            continue
        if not (revision := revisions.get(record.commit)):
            unknown.add(record.commit)
            continue
        names = [name for name, commits in branches.items() if record.commit in commits]
        names += [RELEASES] if revision.tags else [] if names else [OTHERS]
        for branch in names:
            key = (record.machine, record.header["env_name"], branch, bool(record.about))
            line = lines[key] = lines.get(key) or _line(record, branch)
            line.tensordicts[revision] = record.about.get("tensordict")
            if record.about.get("selected"):
                line.selected.add(record.commit)
            for name, row, combination in record.cases():
                if name not in cases:
                    continue
                benchmark, cell = benchmarks[cases[name].family], row.cells[combination]
                recipes = ("", benchmark.get("recipes", {}).get(name))
                if row.version in (None, benchmark.get("version")) and recipe_of(cell) in recipes:
                    line.series[name].append(point_of(revision, cell))
                else:
                    line.restarted.add(name)
    if unknown:
        absent = (
            f"{count(len(unknown), 'commit')} that no branch or tag of {repository.location} has"
        )
        say(f"Left out: the results of {absent}, such as {min(unknown)[:8]}")
    for line in lines.values():
        for points in line.series.values():
            points.sort(key=lambda point: point.revision.order)
    rank = [*branch_names, RELEASES, OTHERS]
    history.lines = sorted(
        lines.values(),
        key=lambda line: (rank.index(line.branch), not line.paired, -line.revisions[-1].order),
    )
    names_taken: set[str] = set()
    for line in history.lines:
        line.distinction = line.environment * (line.name in names_taken)
        names_taken.add(line.name)
    return history


def _revisions(repository: Repository) -> dict[str, Revision]:
    tags = defaultdict(list)
    for tag, known in repository.tags().items():
        tags[known].append(tag)
    options = ["--all", "--date-order", "--reverse", "--no-show-signature", "--format=%H %ct %s"]
    rows = (row.split(" ", 2) for row in repository.git("log", "-z", *options).split("\0") if row)
    return {
        known: Revision(known, order, int(timestamp), subject, tuple(tags.get(known, ())))
        for order, (known, timestamp, subject) in enumerate(rows)
    }


def _line(record: Record, branch: str) -> Timeline:
    header = record.header
    versions = {"python": header.get("python"), **header["requirements"]}
    return Timeline(
        record.machine,
        header["env_name"],
        branch,
        {name: str(version or "") for name, version in versions.items()},
        {name: str(value) for name, value in header.get("env_vars", {}).items()},
        paired=bool(record.about),
    )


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
