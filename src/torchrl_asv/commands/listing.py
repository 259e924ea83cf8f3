"""`torchrl-asv list`: the suite's cases."""

import sys
from collections.abc import Callable, Sequence

from ..suite.cases import Suite
from ..suite.selection import select
from ..support.console import escaped
from ..support.errors import NO_ANSWER
from ..support.processes import cause_in


def list_cases(suite: Suite, patterns: Sequence[str], render: Callable[[Suite], str]) -> int:
    if patterns:
        suite = Suite(suite.folder, tuple(select(suite, patterns, "all", "cpu")))
    print(escaped(render(suite)))
    errors = {case.module: cause_in(case.error) for case in suite.cases if case.error}
    for module, cause in errors.items():
        message = f"{module} fails to import, so its cases are incomplete: {cause}"
        print(escaped(message), file=sys.stderr)
    return NO_ANSWER if errors else 0
