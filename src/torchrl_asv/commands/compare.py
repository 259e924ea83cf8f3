"""`asv compare`: two commits' stored results, side by side."""

from collections.abc import Sequence

from ..history.queries import ResultFilter, results_of
from ..history.store import Store
from ..project.project import Project
from ..report import stored
from ..report.output import show
from ..support.errors import Error


def compare(
    project: Project, revisions: Sequence[str], wanted: ResultFilter, view: stored.View
) -> None:
    commits = [project.repository.commit(revision) for revision in revisions]
    old, new = (results_of(Store(project.results), commit, wanted) for commit in commits)
    machines = sorted({machine for machine, _ in old.keys() & new.keys()})
    if len(machines) != 1:
        remedy = (
            f"Name one with -m: {', '.join(machines)}" if machines else "`asv run` stores some."
        )
        raise Error(
            f"{len(machines)} machines have results of both commits in one environment. {remedy}"
        )
    if tables := stored.comparison(old, new, [commit.label for commit in commits], view):
        show(tables)
