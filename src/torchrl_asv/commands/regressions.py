"""`torchrl-asv regressions`: what got slower in the stored history, and whether it still is."""

import sys

from ..history import analysis
from ..history.store import Store
from ..project.project import Project
from ..report import output
from ..report.regression_list import RegressionList
from ..support.program import print_safely


def regressions(project: Project, as_json: bool) -> int:
    store = Store(project.results)
    with output.progress_for(as_json), store.locked():
        found = analysis.analyse(project, store)
    analysis.require_results(found, project, store)
    report = RegressionList(found.regressions, found.history, found.notes)
    print_safely(f"{report.as_json() if as_json else report.as_text()}\n", sys.stdout)
    return report.exit_status
