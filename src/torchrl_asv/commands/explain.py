"""`torchrl-asv explain`: the whole difference between two commits' profiles of a case."""

import re
from collections.abc import Sequence

from ..comparison.sides import build_both, resolve
from ..engine.context import RunContext
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import NotMeasuredError
from ..project import layout
from ..report import output, profiles
from ..selection import own_cases
from ..support.errors import Error


def explain(context: RunContext, base: str, head: str, patterns: Sequence[str]) -> None:
    project = context.project
    cases = own_cases.of_suite(project, patterns)
    with project.exclusive(), project.cache.scratch() as scratch:
        builds = build_both(context, resolve(context, base, head, scratch))
        cases += own_cases.of_head(context, builds[1], patterns, cases)
        if measure := project.settings.measure:
            cases = [case.under(measure) for case in cases]
        with ProcessExecutor(context, cases) as executor:
            servers = executor.servers(builds, cases)
            for case in cases:
                stem = re.sub(r"[^\w.]+", "-", case.name).strip("-")
                folder = layout.state_folder("reports/profiles")
                files = [folder / f"{stem}.{side}.prof" for side in ("base", "head")]
                try:
                    explanation = servers.explain(case, 0, files)
                except NotMeasuredError as problem:
                    raise Error(f"{case.name} does not run on both sides: {problem}") from None
                output.show(profiles.difference(case.name, explanation, files))
