"""`asv profile`: one benchmark's profile on one commit."""

import contextlib
import pstats
from collections.abc import Callable, Sequence

from ..engine import single
from ..engine.context import RunContext
from ..engine.server import Server
from ..git import revisions
from ..selection import own_cases
from ..suite.cases import Case
from ..support.console import say, show_output
from ..support.errors import Error


def profile(
    context: RunContext, pattern: str, revision: str | None, deliver: Callable[[str], object]
) -> None:
    """Profile the benchmark's cases, and give `deliver` the file that holds them all."""
    project, stats = context.project, pstats.Stats()
    cases = own_cases.of_suite(project, [pattern])
    _require_one_benchmark(pattern, cases)
    with project.exclusive(), project.cache.scratch() as scratch:
        commit = revisions.one(project.repository, revision or project.branches[0], scratch)
        build = context.environment.builder.build(commit)
        cases += own_cases.of_head(context, build, [pattern], cases)
        _require_one_benchmark(pattern, cases)
        path = scratch / "profile"
        with contextlib.closing(Server(context, build, cases)) as server:
            for case in cases:
                say(f"Profiling {case.name}")
                samples = single.measure(server, case, path)
                show_output(case.name, commit.label, samples.output)
                if samples.problem:
                    say(f"  It {samples.problem.verb}: {samples.problem}")
                else:
                    stats.add(str(path))
        if not path.exists():
            raise Error("There is no profile, because the case did not run.")
        stats.dump_stats(path)
        deliver(str(path))


def _require_one_benchmark(pattern: str, cases: Sequence[Case]) -> None:
    if (families := sorted({case.family for case in cases}))[1:]:
        raise Error(f"{pattern!r} matches several benchmarks. Name one: {', '.join(families)}")
