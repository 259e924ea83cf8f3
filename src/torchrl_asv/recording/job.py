"""One job of a backfill: it measures one commit, and leaves a whole result file or none."""

import os
import pickle
import signal
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ..builds.cache import Cache
from ..engine.context import RunContext
from ..history.store import Store
from ..project import config
from ..project.environment import Environment, Tagged
from ..project.libraries import RealLibraries
from ..project.project import Project
from ..support.atomic import replace_text
from ..support.budget import OutOfTime
from ..support.errors import Error
from ..support.program import run_program
from .recorder import Recorder, Request

# submitit has Slurm send it 90 s before a job's limit, and Slurm may send it a minute earlier.
# A cluster may also send it to a job that it preempts.
TIME_IS_UP, WARNING_SECONDS = signal.SIGUSR2, 180
# The suffix of the file that a job leaves in place of a result when it reaches its limit.
LATE = ".late"


@dataclass(frozen=True)
class Job:
    """What all jobs have in common. Each is a call of it, in a process of its own."""

    folder: Path
    config_file: str | None
    typed_in: Path
    # The environment's row of the matrix.
    row: tuple[str, Mapping[str, str], Tagged]
    machine: str
    # Where results go.
    outbox: Path
    minutes: int

    def __call__(self, commit: str, names: list[str]) -> int:
        deadline = time.monotonic() + 60 * self.minutes

        def stop(*_: object) -> NoReturn:
            signal.signal(TIME_IS_UP, signal.SIG_IGN)
            if time.monotonic() < deadline - WARNING_SECONDS:
                raise KeyboardInterrupt
            (self.outbox / f"{commit}{LATE}").touch()
            raise OutOfTime

        def measure() -> None:
            try:
                self._measure(commit, set(names))
            except OutOfTime:
                raise Error(f"The job reached --time={self.minutes}. Raise that.") from None

        signal.signal(TIME_IS_UP, stop)
        return run_program("torchrl-asv backfill", measure)

    def _measure(self, commit: str, names: set[str]) -> None:
        os.chdir(self.folder)
        project = Project(config.load(self.config_file), self.typed_in, fetch=False)
        project.cache = Cache(project.cache.root, project.cache.limit, shared=True)
        project.logs = self.outbox.with_name("logs") / commit[:12]
        project.logs.mkdir(parents=True, exist_ok=True)
        found = project.repository.commit(commit)
        context = RunContext(Environment(project, *self.row)).for_commit(found)
        project.libraries = RealLibraries(lambda: context, commit)
        request = Request(machine=self.machine, dry_run=True)
        cases = [case for case in project.suite.cases if case.name in names]
        recorder = Recorder(context, request, cases, Store(project.results))
        if record := recorder.measure(found, cases):
            replace_text(self.outbox / f"{commit}.{os.getpid()}.json", record.encode())


if __name__ == "__main__":  # a local job, whose driver sends what to do
    job, *arguments = pickle.load(sys.stdin.buffer)
    sys.exit(job(*arguments))
