"""`torchrl-asv affected`: the cases that a comparison would measure, and why."""

from collections.abc import Sequence

from ..comparison import sides
from ..engine.context import RunContext
from ..report import output
from ..selection import analyzer, own_cases
from ..selection.selector import Selection
from ..support.errors import BuildError, Error


def affected(
    context: RunContext, base: str | None, head: str, patterns: Sequence[str], as_json: bool
) -> None:
    if not all(map(own_cases.names_tests, patterns)):
        raise Error(
            f"The whole suite is considered anyway. Give -b only as {own_cases.PREFIX}PATH."
        )
    project, selection = context.project, Selection([])
    with output.progress_for(as_json), project.exclusive(), project.cache.scratch() as scratch:
        ends = sides.resolve(context, base, head, scratch)
        try:
            if not sides.identical(context, ends):
                selection = analyzer.select(context, *sides.build_both(context, ends), patterns)
        except BuildError as error:
            selection = analyzer.ChangeAnalyzer(context).unbuilt(ends.base, ends.head, error)
    report = selection.report()
    output.show(report.as_json() if as_json else report.as_text())
