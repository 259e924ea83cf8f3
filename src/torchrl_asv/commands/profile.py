"""`asv profile`: one benchmark's profile on one commit."""

import contextlib
import pstats
from collections.abc import Callable, Sequence
from pathlib import Path

from ..engine import profiling
from ..engine.context import RunContext
from ..engine.outcomes import NotMeasuredError
from ..engine.server import Server
from ..git import revisions
from ..report import output, profiles
from ..selection import own_cases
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
    """Profile the benchmark's cases, and give `deliver` a pstats file that holds them all."""
    project = context.project
    cases = own_cases.of_suite(project, [pattern])
    require_one_benchmark(pattern, cases)
    with project.exclusive(), project.cache.scratch() as scratch:
        commit = revisions.one(project.repository, revision or project.branches[0], scratch)
        context = context.for_commit(commit)
        build = context.environment.builder.build(commit)
        cases += own_cases.of_head(context, build, [pattern], cases)
        require_one_benchmark(pattern, cases)
        with contextlib.closing(Server(context, build, cases)) as server:
            files = [file for case in cases if (file := _profile_case(server, case))]
        if not files:
            raise Error("There is no profile, because the case did not run.")
        if deliver:
            pstats.Stats(*map(str, files)).dump_stats(scratch / "profile")
            deliver(str(scratch / "profile"))


def _profile_case(server: Server, case: Case) -> Path | None:
    """Print its table and save its files. Returns that of its pstats."""
    say(f"Profiling {case.name}")
    label, file = server.build.commit.label, profiles.path_of(Task(case), "prof")
    try:
        found = profiling.of_one(server, case, file)
    except NotMeasuredError as problem:
        show_output(case.name, label, problem.output)
        say(f"  It {problem.verb}: {problem}")
        return None
    show_output(case.name, label, found.output)
    saved = profiles.save_one(Task(case), label, found.profile) if found.profile else []
    output.show(profiles.one(Task(case), found.profile, found.summary, found.lack))
    output.show(profiles.listing([*saved, file]))
    return file


def require_one_benchmark(pattern: object, cases: Sequence[Case]) -> None:
    families = sorted({case.family for case in cases})
    if len(families) > 1:
        raise Error(f"{pattern!r} matches several benchmarks. Name one: {', '.join(families)}")
