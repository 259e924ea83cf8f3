"""`torchrl-asv backfill`: stores a range's results, with one job for each commit."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from ..engine.launch import Launch
from ..git.ranges import Range
from ..git.repository import Commit
from ..history.record import Record
from ..history.references import Reference
from ..history.store import Store
from ..project import layout, machine
from ..suite.cases import Case
from ..support.console import count, say
from ..support.errors import NO_ANSWER, Error
from ..support.hashing import digest
from ..support.progress import Progress
from . import run
from .backfill_job import Job
from .clusters import Local, Options, Slurm
from .recording import Recorder, Request

T = TypeVar("T")

ATTEMPTS = 3


def backfill(
    launch: Launch, spec: str, patterns: Sequence[str], machine_name: str | None, options: Options
) -> int:
    if (
        min(options.minutes, options.cpus, options.memory_gb, options.parallel, options.gpus + 1)
        < 1
    ):
        raise Error(
            "--time, --cpus, --memory and --parallel must be 1 or more, and --gpus 0 or more."
        )
    project, host = launch.project, machine.describe(machine_name)
    project.refuse_variables("a backfill", stock=True)
    request = Request(Range(spec), patterns, host["machine"], skip=("successful", "failed"))
    cases, store = run.chosen(project, request), Store(project.results)
    folder = layout.state_folder(f"backfill/{digest(host['machine'], launch.environment.name)[:8]}")
    cluster = (Slurm if options.slurm else Local)(folder, options)
    with project.exclusive():
        recorder = Recorder(launch, request, cases, store)
        commits = coarse_first(run.commits_of(project, request, store, []))
        with store.locked():
            store.register(host, project.suite)
        launch.environment.install()
        (outbox := folder / "results").mkdir(exist_ok=True)
        job = Job(
            Path.cwd(),
            project.config_file,
            project.typed_in,
            launch.environment.row,
            host["machine"],
            outbox,
        )
        say(f"{count(len(cases), 'case')} on {count(len(commits), 'commit')}; logs in {folder}")
        try:
            left = Backfill(launch, recorder, store, cases, job).run(
                cluster, commits, options.minutes
            )
        finally:
            cluster.leave()
    if left:
        names = ", ".join(commit.label for commit in left[: run.LISTED_COMMITS])
        say(f"{count(len(left), 'commit')} not stored after {ATTEMPTS} tries: {names}")
    return NO_ANSWER if left or recorder.failures else 0


def coarse_first(line: Sequence[T]) -> list[T]:
    """The newest, which runs most cases; the oldest; then the middle of each gap."""
    places, gaps = [len(line) - 1, 0], [(0, len(line) - 1)]
    for low, high in gaps:
        if high - low > 1:
            places.append(middle := (low + high) // 2)
            gaps += [(low, middle), (middle, high)]
    return [line[place] for place in dict.fromkeys(places)] if line else []


class Backfill:
    def __init__(
        self, launch: Launch, recorder: Recorder, store: Store, cases: Sequence[Case], job: Job
    ) -> None:
        self._launch, self._recorder, self._store = launch, recorder, store
        self._cases, self._job = cases, job

    def run(self, cluster: Local | Slurm, commits: Sequence[Commit], minutes: int) -> list[Commit]:
        """Returns the commits that are still not stored."""
        wanted, tries = {c.hash: self._recorder.wanted(c) for c in commits}, Counter[str]()
        with Progress() as progress:
            while True:
                running = cluster.running()  # first, so that an ended job's result is there
                for commit in (c for c in self._collect(minutes) if c.hash in wanted):
                    wanted[commit.hash] = self._recorder.wanted(commit)
                left = [commit for commit in commits if wanted[commit.hash]]
                ready = [c for c in left if c.hash not in running and tries[c.hash] < ATTEMPTS]
                if not (ready or running):
                    return left
                # One job starts the series, and all others pair with its result.
                room = (cluster.room if len(left) < len(commits) else 1) - len(running)
                if chosen := ready[: max(0, room)]:
                    for commit in chosen if isinstance(cluster, Slurm) else ():
                        self._launch.environment.download(commit)
                    work = {c.hash: [case.name for case in wanted[c.hash]] for c in chosen}
                    cluster.submit(self._job, work)
                    tries.update(list(work))
                progress.show(
                    f"{len(commits) - len(left)} of {count(len(commits), 'commit')} stored"
                )
                time.sleep(cluster.poll_seconds)

    def _collect(self, minutes: int) -> list[Commit]:
        project, stored, commits = self._launch.project, self._recorder.stored, []
        for path in sorted(self._job.outbox.glob("*.json")):
            if record := self._store.read(path, Record.parse):
                cells = stored.cells(record, self._cases)
                known = stored.references(
                    [c for c in cells if "reference" in cells[c]["note"]], True
                )
                for case, reference in known.items():
                    if Reference(*cells[case]["note"]["reference"]) != reference:
                        # Two jobs started this series at once. The later is measured again.
                        del record.rows[case.family].cells[case.combination], cells[case]
                self._recorder.keep(record)
                stored.learn(cells)
                failed = sum(cell.get("result") is None for cell in cells.values())
                self._recorder.failures += failed
                commits.append(commit := Commit(project.repository, record.commit))
                say(f"Stored {commit.label}: {count(len(cells), 'result')}, {failed} failed")
                path.unlink()
        if commits:
            since = time.time() - 60 * minutes
            project.cache.trim(
                [e for e in project.cache.newest_first() if e.stat().st_mtime > since]
            )
        return commits
