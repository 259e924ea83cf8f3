"""`torchrl-asv coverage`: the classes, or the recently edited functions, that the suite runs."""

from ..engine.context import RunContext
from ..git import revisions
from ..report import output
from ..selection.coverage import Coverage
from ..support.errors import NO_ANSWER, Error


def coverage(context: RunContext, revision: str | None, edits: str | None, as_json: bool) -> int:
    if revision and edits:
        raise Error("--edits is judged at the end of its range. Leave out the revision.")
    project = context.project
    with output.progress_for(as_json), project.exclusive():
        commits = revisions.search_range(project.repository, edits).commits if edits else []
        commit = commits[-1] if commits else project.commit(revision)
        found = Coverage(context.for_commit(commit), commit)
        report = found.of_edits(commits) if commits else found.of_classes()
    output.show(report.as_json() if as_json else report.as_text())
    return 0 if found.runs else NO_ANSWER
