"""`torchrl-asv list`: the suite's cases."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from ..report import catalogue, output, runners
from ..selection import footprints
from ..selection.runners import cases_running
from ..suite.cases import Suite
from ..suite.patterns import select
from ..support.console import warn
from ..support.errors import NO_ANSWER, Error


def list_cases(suite: Suite, patterns: Sequence[str], render: Callable[[Suite], str]) -> int:
    if patterns:
        suite = Suite(suite.folder, tuple(select(suite, patterns, "all", "cpu")))
    output.show(render(suite))
    for fault in (faults := catalogue.import_faults(suite)):
        warn(fault)
    return NO_ANSWER if faults else 0


def list_runners(folder: Path, function: str, as_json: bool) -> int:
    """It reads no case's code, so it answers at once."""
    if not function.strip():
        raise Error("--runs needs the name of a function, or a part of it: --runs step_mdp")
    if not (known := footprints.read(folder / footprints.SHIPPED)):
        raise Error(f"The suite in {folder} has no footprints. Run `torchrl-asv footprints`.")
    report = cases_running(function, known)
    output.show(output.as_json(msgspec.to_builtins(report)) if as_json else runners.text(report))
    return 0 if report.cases else NO_ANSWER
