"""`asv continuous`: the paired comparison of two commits."""

from functools import partial

from ..comparison.comparing import cases_before_building, compare
from ..comparison.request import Request
from ..engine.context import RunContext
from ..report import comparison, files


def continuous(context: RunContext, request: Request) -> int:
    cases = cases_before_building(context.project, request)
    with context.project.exclusive():
        files.retire()
        report = compare(context, request, cases)
        shown = partial(comparison.sections, by_name=request.by_name, expand=request.expand)
        return files.present(report, comparison.sections, shown)
