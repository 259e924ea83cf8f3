"""`asv profile`: one benchmark's profile on one commit."""

import contextlib
import pstats
from collections.abc import Callable

from ..engine import single
from ..engine.context import RunContext
from ..engine.server import Server
from ..support.console import say, show_output
from ..support.errors import Error


def profile(
    context: RunContext, pattern: str, revision: str | None, deliver: Callable[[str], object]
) -> None:
    """Profile the benchmark's cases, and give `deliver` the file that holds them all."""
    project, stats = context.project, pstats.Stats()
    cases = project.choose([pattern])
    if (families := sorted({case.family for case in cases}))[1:]:
        raise Error(f"{pattern!r} matches several benchmarks. Name one: {', '.join(families)}")
    with project.exclusive(), project.cache.scratch() as scratch:
        commit = project.commit(revision)
        build = context.environment.builder.build(commit)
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
