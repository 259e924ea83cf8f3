"""`torchrl-asv explain`: the whole difference between two commits' profiles of a case."""

import re
from collections.abc import Sequence

from ..engine.executor import ProcessExecutor
from ..engine.launch import Launch
from ..engine.outcomes import NotMeasuredError
from ..project import layout
from ..report import document, render
from ..stats.causes import Explanation
from ..support.errors import Error
from . import own_cases
from .ends import build_both, resolve


def explain(launch: Launch, base: str, head: str, patterns: Sequence[str]) -> None:
    project = launch.project
    cases = own_cases.of_suite(project, patterns)
    with project.exclusive(), project.cache.scratch() as scratch:
        builds = build_both(launch, resolve(launch, base, head, scratch))
        cases += own_cases.of_head(launch, builds[1], patterns, cases)
        with ProcessExecutor(launch, cases) as executor:
            servers = executor.servers(builds, cases)
            for case in cases:
                stem = re.sub(r"[^\w.]+", "-", case.name).strip("-")
                folder = layout.state_folder("reports/profiles")
                files = [folder / f"{stem}.{side}.prof" for side in ("base", "head")]
                try:
                    explanation = servers.explain(case, 0, files)
                except NotMeasuredError as problem:
                    raise Error(f"{case.name} does not run on both sides: {problem}") from None
                print(f"\n{render.plain(case.name)}\n{_describe(explanation)}")
                print(f"Profiles, for pstats or snakeviz:\n  {files[0]}\n  {files[1]}")


def _describe(explanation: Explanation) -> str:
    lines = [document.counts(explanation.python_calls, explanation.tensor_operations)]
    lines.append("Functions, with the change in their own time as a share of one call on base:")
    lines += [f"  {render.plain(document.suspect_line(s))}" for s in explanation.suspects] or [
        "  None changed by more than noise."
    ]
    moved = [f"  {name}: {a} to {b}" for name, (a, b) in explanation.operations.items() if a != b]
    return "\n".join(lines + ["Tensor operations:", *moved] * bool(moved))
