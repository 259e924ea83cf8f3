"""`asv run`: measures commits for the history."""

from collections.abc import Sequence

from ..engine.launch import Launch
from ..git.repository import Commit
from ..history.store import PREFIX, Store
from ..project import machine
from ..project.project import Project
from ..suite.cases import OWN, Case
from ..support.console import count, say
from ..support.errors import NO_ANSWER, Error
from .recording import Recorder, Request

LISTED_COMMITS = 8
# These change what a call costs, and a series must keep to one way.
OTHER_WORK = ("number", "warmup_time")


def run(launches: Sequence[Launch], request: Request) -> int:
    project = launches[0].project
    store = Store(project.results)
    if not request.dry_run and (changed := [a for a in OTHER_WORK if a in launches[0].attributes]):
        raise Error(
            f"-a {changed[0]} changes what is timed, so it would put a false step into the stored"
            " series. Add --dry-run, or set it in the benchmark, which starts a new series."
        )
    cases = [] if request.patterns == ["just-discover"] else chosen(project, request)
    with project.exclusive():
        say(f"Repository {project.repository.location}")
        if not request.dry_run:
            with store.writing():
                store.register(machine.describe(request.machine), project.suite)
        if not cases:
            return 0
        recorders = [Recorder(launch, request, cases, store) for launch in launches]
        commits = commits_of(project, request, store, recorders)
        labels = [commit.label for commit in commits[:LISTED_COMMITS]]
        labels += ["..."] * (len(commits) > LISTED_COMMITS)
        summary = f"{count(len(cases), 'case')} on {count(len(commits), 'commit')}"
        say(f"{summary}: {', '.join(labels)}" if labels else summary)
        for done, commit in enumerate(commits):
            for recorder in recorders:
                if wanted := recorder.wanted(commit):
                    say(f"Measuring commit {done + 1} of {len(commits)}")
                    recorder.measure(commit, wanted)
    return NO_ANSWER if any(recorder.failures for recorder in recorders) else 0


def chosen(project: Project, request: Request) -> list[Case]:
    cases = project.choose(request.patterns)
    if not request.dry_run and (own := [case for case in cases if case.set == OWN]):
        say(f"Left out, since TORCHRL_ASV_EXTRA is not stored: {count(len(own), 'case')}")
        if not (cases := [case for case in cases if case.set != OWN]):
            raise Error("No case is left. Move yours into the suite, or add --dry-run.")
    return cases


def commits_of(
    project: Project, request: Request, store: Store, recorders: Sequence[Recorder]
) -> list[Commit]:
    """Oldest first. `NEW` includes those that an interrupted run left half measured."""
    repository, spec = project.repository, request.range.spec
    begun = (
        {known for r in recorders for known in r.stored.unfinished()} if spec == "NEW" else set()
    )
    order = repository.ordered()
    whole = {known[:PREFIX]: known for known in order}
    starts = {path.name[:PREFIX] for path in store.files()}
    branches = project.branches if spec in (None, "NEW", "ALL") else []
    commits = request.range.commits(repository, branches, {whole.get(s, s) for s in starts})
    return [Commit(repository, known) for known in order if known in begun] + commits
