"""`torchrl-asv versus`: the values of one parameter, side by side on one commit."""

import sys
from collections.abc import Sequence

from ..comparison.versus import cases_before_building, compare
from ..engine.context import RunContext
from ..project import layout
from ..report import files, output, scaling
from ..report.versus import sections
from ..selection.variants import Grid
from ..support.console import say
from ..support.program import print_safely

PLOT = "versus.png"


def versus(
    context: RunContext, revision: str | None, patterns: Sequence[str], grid: Grid, as_json: bool
) -> int:
    project = context.project
    project.refuse_variables("`torchrl-asv versus`", stock=True)
    with output.progress_for(as_json):
        cases = cases_before_building(project, patterns, grid)
        with project.exclusive():
            files.retire()
            plot = layout.state_folder("reports") / PLOT
            plot.unlink(missing_ok=True)
            report = compare(context, revision, patterns, grid, cases)
            if scaling.draw(report, plot):
                report.plot = str(plot)
                say(f"The plot is in {plot}")
            saved = files.save(report, sections)
            say(f"The table is in {saved}\n")
            text = (saved.with_suffix(".json") if as_json else saved).read_text("utf-8")
    print_safely(text, sys.stdout)
    return report.exit_status
