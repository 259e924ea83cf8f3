"""`asv profile`: where the time of one case, or of several, goes on one commit."""

import contextlib
import pstats
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from ..engine import profiling
from ..engine.context import RunContext
from ..engine.outcomes import NotMeasuredError, SkippedError
from ..engine.server import Server
from ..git import revisions
from ..project.project import Project
from ..project.settings import AFFECTED
from ..report import output, profile_tables, profiles
from ..selection import own_cases
from ..stats.ranking import Cost
from ..suite.cases import Case
from ..suite.tasks import Task
from ..support.console import say, show_output
from ..support.errors import Error


def profile(
    context: RunContext,
    pattern: str,
    revision: str | None,
    deliver: Callable[[str], object] | None,
) -> None:
    """Without a pattern, it takes the set. `deliver` gets a pstats file that holds all cases."""
    project, patterns = context.project, [pattern] if pattern else []
    cases = _chosen(project, patterns, revision)
    with project.exclusive(), project.cache.scratch() as scratch:
        commit = revisions.one(project.repository, revision or project.branches[0], scratch)
        context = context.for_commit(commit)
        build = context.environment.builder.build(commit)
        cases += own_cases.of_head(context, build, patterns, cases)
        found = {}
        with contextlib.closing(Server(context, build, cases)) as server:
            for number, case in enumerate(cases, 1):
                say(f"Profiling {case.name}{f', {number} of {len(cases)}' if cases[1:] else ''}")
                if (costs := _profile_case(server, case, brief=len(cases) > 1)) is not None:
                    found[case] = costs
        if not found:
            raise Error("There is no profile, because no case ran.")
        if len(cases) > 1:
            missing = [case.name for case in cases if case not in found]
            output.show(profile_tables.over_all(_by_area(project, found), missing))
        if deliver:
            files = (str(profiles.path_of(Task(case), "prof")) for case in found)
            pstats.Stats(*files).dump_stats(scratch / "profile")
            deliver(str(scratch / "profile"))


def _chosen(project: Project, patterns: Sequence[str], revision: str | None) -> list[Case]:
    has_set = project.settings.set != AFFECTED
    if not (patterns or has_set):
        raise Error("Name the cases to profile, or a set of them: TORCHRL_ASV_SET=overview.")
    try:
        return own_cases.of_suite(project, patterns)
    except Error as error:
        if not (has_set and patterns) or revision:
            raise
        raise Error(
            f'{error}\nFor the set on a revision, write `asv profile "" REVISION`.'
        ) from None


def _profile_case(server: Server, case: Case, brief: bool) -> list[Cost] | None:
    """Print its table and save its files. Returns None if it does not run."""
    task, label = Task(case), server.build.commit.label
    file = profiles.path_of(task, "prof")
    try:
        found = profiling.of_one(server, case, file)
    except NotMeasuredError as problem:
        if not isinstance(problem, SkippedError):
            show_output(case.name, label, problem.output)
        say(f"  It {problem.verb}: {problem}")
        return None
    saved = profiles.save_one(task, label, found.profile, found.costs) if found.profile else []
    files = [*saved, file]
    output.show(profiles.one(task, found.profile, found.costs, found.lack, brief))
    output.show(profiles.listing(files[:1] if brief else files))
    return found.costs


def _by_area(project: Project, found: Mapping[Case, list[Cost]]) -> dict[str, list[list[Cost]]]:
    """A case that no area names goes with its benchmark's others, or else under that benchmark."""
    area_of = {name: area for area, names in project.suite.areas.items() for name in names}
    area_of = {Case.named(name).family: area for name, area in area_of.items()} | area_of
    areas = defaultdict(list)
    for case, costs in found.items():
        areas[area_of.get(case.name) or area_of.get(case.family, case.family)].append(costs)
    return areas


def require_one_benchmark(pattern: object, cases: Sequence[Case]) -> None:
    families = sorted({case.family for case in cases})
    if len(families) > 1:
        raise Error(f"{pattern!r} matches several benchmarks. Name one: {', '.join(families)}")
