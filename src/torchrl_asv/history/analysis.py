"""From a project's stored results to their lines, levels and regressions."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..project import config
from ..project.project import Project
from ..suite import trailers
from ..suite.acceptance import Acceptance
from ..suite.cases import Case, Suite
from ..support.console import count, say
from ..support.errors import Error
from ..support.memory import uncollected
from . import loading, measures, regressions, steps
from .regressions import Filters, Fits, Regression, Shift
from .store import Store
from .timelines import History


@dataclass
class Analysis:
    history: History
    fits: Fits
    shifts: list[Shift]
    regressions: list[Regression]
    # Each case's upstream ids, and what is wrong with trailers.
    ids: Mapping[str, tuple[str, ...]]
    notes: list[str]
    # The names of each area's cases.
    areas: Mapping[str, Sequence[str]]


@uncollected()
def analyse(
    project: Project, store: Store, only: Collection[str] | None = None, machine: str | None = None
) -> Analysis:
    """Of the commits in `only` on that machine, or of all. The store must be locked."""
    ids: dict[str, tuple[str, ...]] = {}
    present: dict[str, dict[str, Any]] = {}
    areas: Mapping[str, Sequence[str]] = {}
    with contextlib.suppress(Error):  # results can be read without their suite
        areas = project.suite.areas
        ids = {case.name: case.upstream_ids for case in project.suite.cases}
        present = {benchmark["name"]: benchmark for benchmark in project.suite.benchmarks}
    say(f"Reading the results in {store.root}")
    benchmarks = store.benchmarks() or present
    records = (record for _, record in store.records(machine, only))
    history = loading.load(records, benchmarks, project.repository, project.branches)
    stored = {
        name.partition("(")[0] for line in history.lines for name in (*line.series, *line.restarted)
    }
    if present:  # a benchmark that has left the suite stays only while it has results
        kept = {name: b for name, b in benchmarks.items() if name in stored or name in present}
        history = dataclasses.replace(history, benchmarks=kept)
    say(f"Finding the steps in {count(sum(len(line.series) for line in history.lines), 'line')}")
    timed = {name: history.benchmark(name).get("type") == "time" for name in history.cases}
    fits = [
        {name: steps.levels(points, timed[name]) for name, points in line.series.items()}
        for line in history.lines
    ]
    filters = _filters(project)
    shifts = list(regressions.shifts(history, fits, filters))
    cases = (Case.named(name, ids.get(name, ())) for name in history.cases)
    suite, notes = Suite(store.root, tuple(cases)), list[str]()
    any_trailer = project.repository.git(
        "log", "-1", "--all", "-i", f"--grep={trailers.MENTION}", "--format=%H"
    )

    @functools.cache
    def accepted(span: str) -> list[Acceptance]:
        found, faults = trailers.read(project.repository, span, suite) if any_trailer else ([], [])
        notes.extend(fault for fault in faults if fault not in notes)
        return found

    found = regressions.among([*shifts, *measures.shifts(history, filters)], history, accepted)
    return Analysis(history, fits, shifts, found, ids, notes, areas)


def require_results(analysis: Analysis, project: Project, store: Store) -> None:
    if not analysis.history.lines:
        raise Error(
            f"{store.root} has no results of {project.repository.location}."
            " `asv run` stores some, and `torchrl-asv results pull` fetches a remote's."
        )


def _filters(project: Project) -> Filters:
    conf, repository = project.conf, project.repository
    try:
        for regex in itertools.chain(conf.regressions_thresholds, conf.regressions_first_commits):
            re.compile(regex)
        thresholds = {regex: float(value) for regex, value in conf.regressions_thresholds.items()}
        too_early = {
            regex: first and frozenset(repository.hashes(repository.commit(first).hash)[1:])
            for regex, first in conf.regressions_first_commits.items()
        }
    except (re.error, TypeError, ValueError, Error) as error:
        raise Error(
            f"`regressions_thresholds` and `regressions_first_commits` in {config.NAME} must map"
            f" regular expressions to numbers and to commits: {error}"
        ) from None
    return Filters(thresholds, too_early)
