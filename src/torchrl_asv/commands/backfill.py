"""`torchrl-asv backfill`: stores a range's results, with one job for each commit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..engine.context import RunContext
from ..git.ranges import Range
from ..git.repository import Commit
from ..history.store import Store
from ..project import eras, layout, machine
from ..recording import planning
from ..recording.backfill import ATTEMPTS, Backfill
from ..recording.clusters import Local, Options, Slurm
from ..recording.job import Job
from ..recording.recorder import Recorder, Request
from ..suite.cases import Case
from ..support.console import count, say
from ..support.errors import NO_ANSWER
from ..support.hashing import digest


def backfill(
    context: RunContext,
    spec: str,
    patterns: Sequence[str],
    machine_name: str | None,
    options: Options,
) -> int:
    project, host = context.project, machine.describe(machine_name)
    project.refuse_variables("a backfill", stock=True)
    request = Request(Range(spec), patterns, host["machine"], skip=("successful", "failed"))
    cases = planning.cases_of(project, request)
    store = Store(project.results)
    with project.exclusive():
        commits = planning.commits_of(project, request, store, [])
        groups = eras.grouped(context.environment, commits)
        with store.writing():
            store.register(host, project.suite)
        statuses = [
            _of_one_era(replace(context, environment=environment), request, cases, own, options)
            for environment, own in reversed(groups)
        ]
    return max(statuses)


def _of_one_era(
    context: RunContext,
    request: Request,
    cases: list[Case],
    commits: Sequence[Commit],
    options: Options,
) -> int:
    project, environment = context.project, context.environment
    folder = layout.state_folder(f"backfill/{digest(request.machine, environment.name)[:8]}")
    cluster = (Slurm if options.slurm else Local)(folder, options)
    recorder = Recorder(context, request, cases, Store(project.results))
    environment.install()
    (outbox := folder / "results").mkdir(exist_ok=True)
    job = Job(
        Path.cwd(),
        project.config_file,
        project.typed_in,
        environment.row,
        recorder.machine,
        outbox,
        options.minutes,
    )
    say(f"{count(len(cases), 'case')} on {count(len(commits), 'commit')}; logs in {folder}")
    filling = Backfill(context, recorder, job, cluster)
    try:
        left = filling.run(planning.coarse_first(commits))
    finally:
        if not cluster.leave():
            project.cache.release(folder.name)
    late = [commit for commit in left if commit.hash in filling.late]
    for these, why in (
        (late, f"within --time={options.minutes}. Raise that, or choose fewer cases with -b"),
        ([commit for commit in left if commit not in late], f"after {ATTEMPTS} tries"),
    ):
        if these:
            say(f"{count(len(these), 'commit')} not stored {why}: {planning.listed(these)}")
    return NO_ANSWER if left or recorder.failures else 0
