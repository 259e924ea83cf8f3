"""`asv run`: measures commits for the history."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from ..engine.context import RunContext
from ..history.store import Store
from ..project import eras, machine
from ..recording import planning
from ..recording.recorder import Recorder, Request
from ..support.console import count, say
from ..support.errors import NO_ANSWER, Error

# These change what a call costs, and a series must keep to one way.
OTHER_WORK = ("number", "warmup_time")


def run(contexts: Sequence[RunContext], request: Request) -> int:
    project = contexts[0].project
    store = Store(project.results)
    if not request.dry_run and (changed := [a for a in OTHER_WORK if a in contexts[0].attributes]):
        raise Error(
            f"-a {changed[0]} changes what is timed, so it would put a false step into the stored"
            " series. Add --dry-run, or set it in the benchmark, which starts a new series."
        )
    cases = [] if request.patterns == ["just-discover"] else planning.cases_of(project, request)
    with project.exclusive():
        say(f"Repository {project.repository.location}")
        if not request.dry_run:
            with store.writing():
                store.register(machine.describe(request.machine), project.suite)
        if not cases:
            return 0
        recorders = {c.environment.name: Recorder(c, request, cases, store) for c in contexts}
        commits = planning.commits_of(project, request, store, list(recorders.values()))
        work = defaultdict(list)
        for context in contexts:
            for environment, own in eras.grouped(context.environment, commits):
                if environment.name not in recorders:
                    of_era = dataclasses.replace(context, environment=environment)
                    recorders[environment.name] = Recorder(of_era, request, cases, store)
                for commit in own:
                    work[commit.hash].append(recorders[environment.name])
        commits = [commit for commit in commits if commit.hash in work]
        summary = f"{count(len(cases), 'case')} on {count(len(commits), 'commit')}"
        say(f"{summary}: {planning.listed(commits)}" if commits else summary)
        for done, commit in enumerate(commits):
            for recorder in dict.fromkeys(work[commit.hash]):
                if wanted := recorder.wanted(commit):
                    say(f"Measuring commit {done + 1} of {len(commits)}")
                    recorder.measure(commit, wanted)
    return NO_ANSWER if any(recorder.failures for recorder in recorders.values()) else 0
