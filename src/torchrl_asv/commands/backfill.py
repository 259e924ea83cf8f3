"""`torchrl-asv backfill`: stores a range's results, with one job for each commit."""

import contextlib
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from ..builds.index import UnavailableError
from ..engine.launch import Launch
from ..git.ranges import Range
from ..git.repository import Commit
from ..history.record import DamagedError, Record
from ..history.store import Store
from ..project import layout, machine
from ..suite.cases import Case
from ..support.console import count, say
from ..support.errors import NO_ANSWER, BuildError, Error
from ..support.hashing import digest
from ..support.progress import Progress
from . import run
from .backfill_job import LATE, Job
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
        with store.writing():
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
            options.minutes,
        )
        say(f"{count(len(cases), 'case')} on {count(len(commits), 'commit')}; logs in {folder}")
        filling = Backfill(launch, recorder, cases, job, cluster)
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
            names = ", ".join(commit.label for commit in these[: run.LISTED_COMMITS])
            say(f"{count(len(these), 'commit')} not stored {why}: {names}")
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
        self,
        launch: Launch,
        recorder: Recorder,
        cases: Sequence[Case],
        job: Job,
        cluster: Local | Slurm,
    ) -> None:
        self._launch = launch
        self._recorder = recorder
        self._cases = cases
        self._job = job
        self._cluster = cluster
        self._tries = Counter[str]()
        # The commits whose jobs reached their time limit, which another try would do too.
        self.late: set[str] = set()

    def run(self, commits: Sequence[Commit]) -> list[Commit]:
        """Returns the commits that are still not stored."""
        cluster, wanted = self._cluster, {c.hash: self._recorder.wanted(c) for c in commits}
        with Progress() as progress:
            while True:
                running = cluster.running()  # first, so that an ended job's result is there
                for commit in (c for c in self._collect() if c.hash in wanted):
                    wanted[commit.hash] = self._recorder.wanted(commit)
                left = [commit for commit in commits if wanted[commit.hash]]
                ready = [c for c in left if c.hash not in running and self._may_try(c.hash)]
                if not (ready or running):
                    return left
                # One job starts the series, and all others pair with its result.
                room = (cluster.room if len(left) < len(commits) else 1) - len(running)
                if chosen := ready[: max(0, room)]:
                    self._prepare(chosen)
                    work = {c.hash: [case.name for case in wanted[c.hash]] for c in chosen}
                    self._tries.update(cluster.submit(self._job, work))
                progress.show(
                    f"{len(commits) - len(left)} of {count(len(commits), 'commit')} stored"
                )
                time.sleep(cluster.poll_seconds)

    def _may_try(self, commit: str) -> bool:
        return self._tries[commit] < ATTEMPTS and commit not in self.late

    def _prepare(self, commits: Sequence[Commit]) -> None:
        """Fetch all that the jobs need, since nodes may have no network, and keep it for them."""
        builder, entries = self._launch.environment.fetcher, []
        for commit in commits:
            # A job that came to nothing may have needed another tensordict than the likely one.
            with contextlib.suppress(BuildError):  # the job stores the reason
                entries += builder.prefetch(commit, prove=bool(self._tries[commit.hash]))
        for name in {r.tensordict for r in self._recorder.stored.references(self._cases).values()}:
            with contextlib.suppress(UnavailableError):
                entries += builder.prefetch_named(name)
        cache = self._launch.project.cache
        cache.reserve(self._job.outbox.parent.name, entries, 60 * self._job.minutes)

    def _collect(self) -> list[Commit]:
        """Store the results that jobs have left, and return their commits."""
        for path in self._job.outbox.glob(f"*{LATE}"):
            if path.stem in self._tries:  # an earlier command may have had another --time
                self.late.add(path.stem)
            path.unlink()
        commits = [self._store(path) for path in sorted(self._job.outbox.glob("*.json"))]
        if commits:
            self._launch.project.cache.trim()
        return list(filter(None, commits))

    def _store(self, path: Path) -> Commit | None:
        try:
            record = Record.decode(path.read_bytes())
        except DamagedError as error:
            say(f"{path} is damaged, so its commit is measured again: {error}")
            path.unlink()
            return None
        stored = self._recorder.stored
        cells = stored.cells(record, self._cases)
        known = stored.references([case for case in cells if cells[case].reference], True)
        for case, reference in known.items():
            if cells[case].reference != reference:
                # Two jobs started this series at once. The later is measured again.
                del record.rows[case.family].cells[case.combination], cells[case]
        self._recorder.keep(record)
        stored.learn(cells)
        failed = sum(cell.state == "failed" for cell in cells.values())
        self._recorder.failures += failed
        commit = Commit(self._launch.project.repository, record.commit)
        say(f"Stored {commit.label}: {count(len(cells), 'result')}, {failed} failed")
        path.unlink()
        return commit
