"""One job of a backfill: it measures one commit, and leaves a whole result file or none."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..builds.cache import Cache
from ..engine.launch import Launch
from ..history.store import Store
from ..project import config
from ..project.environment import Environment
from ..project.project import Project
from ..support.atomic import replace_text
from ..support.program import run_program
from .recording import Recorder, Request


@dataclass(frozen=True)
class Job:
    """What all jobs have in common. Each is a call of it, in a process of its own."""

    folder: Path
    config_file: str | None
    typed_in: Path
    # The environment's row of the matrix.
    row: tuple[str, Mapping[str, str], Any]
    machine: str
    # Where results go.
    outbox: Path

    def __call__(self, commit: str, names: list[str]) -> int:
        return run_program("torchrl-asv backfill", lambda: self._measure(commit, set(names)))

    def _measure(self, commit: str, names: set[str]) -> None:
        os.chdir(self.folder)
        project = Project(config.load(self.config_file), self.typed_in, fetch=False)
        project.cache = Cache(project.cache.root, project.cache.limit, shared=True)
        project.logs = self.outbox.with_name("logs") / commit[:12]
        project.logs.mkdir(parents=True, exist_ok=True)
        launch, request = (
            Launch(Environment(project, *self.row)),
            Request(machine=self.machine, dry_run=True),
        )
        cases = [case for case in project.suite.cases if case.name in names]
        recorder = Recorder(launch, request, cases, Store(project.results))
        if record := recorder.measure(project.repository.commit(commit), cases):
            replace_text(self.outbox / f"{commit}.{os.getpid()}.json", json.dumps(record.dump()))
