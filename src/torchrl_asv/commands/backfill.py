"""`torchrl-asv backfill`: stores a range's results, with one job for each commit."""

from collections.abc import Sequence
from pathlib import Path

from ..engine.context import RunContext
from ..git.ranges import Range
from ..history.store import Store
from ..project import layout, machine
from ..recording import planning
from ..recording.backfill import ATTEMPTS, Backfill
from ..recording.clusters import Local, Options, Slurm
from ..recording.job import Job
from ..recording.recorder import Recorder, Request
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
    folder = layout.state_folder(
        f"backfill/{digest(host['machine'], context.environment.name)[:8]}"
    )
    cluster = (Slurm if options.slurm else Local)(folder, options)
    with project.exclusive():
        recorder = Recorder(context, request, cases, store)
        commits = planning.coarse_first(planning.commits_of(project, request, store, []))
        with store.writing():
            store.register(host, project.suite)
        context.environment.install()
        (outbox := folder / "results").mkdir(exist_ok=True)
        job = Job(
            Path.cwd(),
            project.config_file,
            project.typed_in,
            context.environment.row,
            host["machine"],
            outbox,
            options.minutes,
        )
        say(f"{count(len(cases), 'case')} on {count(len(commits), 'commit')}; logs in {folder}")
        filling = Backfill(context, recorder, cases, job, cluster)
        try:
            left = filling.run(commits)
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
