"""`torchrl-asv list`: the suite's cases."""

from collections.abc import Callable, Sequence

from ..report import catalogue, output
from ..suite.cases import Suite
from ..suite.patterns import select
from ..support.console import warn
from ..support.errors import NO_ANSWER


def list_cases(suite: Suite, patterns: Sequence[str], render: Callable[[Suite], str]) -> int:
    if patterns:
        suite = Suite(suite.folder, tuple(select(suite, patterns, "all", "cpu")))
    output.show(render(suite))
    for fault in (faults := catalogue.import_faults(suite)):
        warn(fault)
    return NO_ANSWER if faults else 0
