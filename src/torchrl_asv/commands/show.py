"""`asv show`: one commit's stored results."""

from collections.abc import Sequence

from ..history.queries import ResultFilter, names_matching, results_of
from ..history.store import Store
from ..project.project import Project
from ..report import output, stored
from ..support.errors import Error


def show(
    project: Project, revision: str, wanted: ResultFilter, patterns: Sequence[str], details: bool
) -> None:
    commit = project.repository.commit(revision)
    found = results_of(Store(project.results), commit, wanted)
    names = {name for results in found.values() for name in results}
    if patterns:
        names &= names_matching(project, names, patterns)
        if not names:
            raise Error(f"None of those cases is stored for {revision}. `asv run` stores them.")
    output.show(stored.listing(found, commit.label, names, details))
