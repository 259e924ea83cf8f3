"""The driver of a backfill: it gives commits to jobs, and stores what they leave."""

import contextlib
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..builds.index import UnavailableError
from ..engine.context import RunContext
from ..git.repository import Commit
from ..history.record import DamagedError, Record
from ..support.console import count, say
from ..support.errors import BuildError
from ..support.progress import Progress
from .clusters import Local, Slurm
from .job import LATE, Job
from .recorder import Recorder

ATTEMPTS = 3


@dataclass
class Backfill:
    context: RunContext
    recorder: Recorder
    job: Job
    cluster: Local | Slurm
    tries: Counter[str] = field(default_factory=Counter)
    # The commits whose jobs reached their time limit, which another try would do too.
    late: set[str] = field(default_factory=set)

    def run(self, commits: Sequence[Commit]) -> list[Commit]:
        """Returns the commits that are still not stored."""
        cluster = self.cluster
        wanted = {c.hash: self.recorder.wanted(c) for c in commits}
        with Progress() as progress:
            while True:
                running = cluster.running()  # first, so that an ended job's result is there
                for commit in (c for c in self._collect() if c.hash in wanted):
                    wanted[commit.hash] = self.recorder.wanted(commit)
                left = [commit for commit in commits if wanted[commit.hash]]
                ready = [c for c in left if c.hash not in running and self._may_try(c.hash)]
                if not (ready or running):
                    return left
                # One job starts the series, and all others pair with its result.
                room = (cluster.room if len(left) < len(commits) else 1) - len(running)
                if chosen := ready[: max(0, room)]:
                    self._prepare(chosen)
                    work = {c.hash: [case.name for case in wanted[c.hash]] for c in chosen}
                    self.tries.update(cluster.submit(self.job, work))
                progress.show(
                    f"{len(commits) - len(left)} of {count(len(commits), 'commit')} stored"
                )
                time.sleep(cluster.poll_seconds)

    def _may_try(self, commit: str) -> bool:
        return self.tries[commit] < ATTEMPTS and commit not in self.late

    def _prepare(self, commits: Sequence[Commit]) -> None:
        """Fetch all that the jobs need, since nodes may have no network, and keep it for them."""
        builder, entries = self.context.environment.fetcher, []
        for commit in commits:
            # A job that came to nothing may have needed another tensordict than the likely one.
            with contextlib.suppress(BuildError):  # the job stores the reason
                entries += builder.prefetch(commit, prove=bool(self.tries[commit.hash]))
        for name in {
            r.tensordict for r in self.recorder.stored.references(self.recorder.cases).values()
        }:
            with contextlib.suppress(UnavailableError):
                entries += builder.prefetch_named(name)
        cache = self.context.project.cache
        cache.reserve(self.job.outbox.parent.name, entries, 60 * self.job.minutes)

    def _collect(self) -> list[Commit]:
        """Store the results that jobs have left, and return their commits."""
        for path in self.job.outbox.glob(f"*{LATE}"):
            if path.stem in self.tries:  # an earlier command may have had another --time
                self.late.add(path.stem)
            path.unlink()
        commits = [self._store(path) for path in sorted(self.job.outbox.glob("*.json"))]
        if commits:
            self.context.project.cache.trim()
        return list(filter(None, commits))

    def _store(self, path: Path) -> Commit | None:
        try:
            record = Record.decode(path.read_bytes())
        except DamagedError as error:
            say(f"{path} is damaged, so its commit is measured again: {error}")
            path.unlink()
            return None
        stored = self.recorder.stored
        cells = stored.cells(record, self.recorder.cases)
        known = stored.references([case for case in cells if cells[case].reference], thorough=True)
        for case, reference in known.items():
            if cells[case].reference != reference:
                # Two jobs started this series at once. The later is measured again.
                del record.rows[case.family].cells[case.combination], cells[case]
        self.recorder.keep(record)
        stored.learn(cells)
        failed = sum(cell.state == "failed" for cell in cells.values())
        self.recorder.failures += failed
        commit = Commit(self.context.project.repository, record.commit)
        say(f"Stored {commit.label}: {count(len(cells), 'result')}, {failed} failed")
        path.unlink()
        return commit
