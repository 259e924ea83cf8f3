"""Where an experiment works: a clone to plant in, a project of its own, and its saved trials."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..builds.cache import digest
from ..git.repository import Repository
from ..project import config, layout
from ..project.environment import one_environment
from ..project.project import Session
from ..support.atomic import replace_text
from ..support.console import say
from ..support.errors import Error
from .plants import Planter


class Bench:
    def __init__(self, session: Session, experiment: str) -> None:
        if session.settings.device != "cpu" or session.settings.stock:
            raise Error(
                "Trials set their own mode. Unset TORCHRL_ASV_DEVICE and TORCHRL_ASV_STOCK."
            )
        session.refuse_variables("trials")
        self._session = session
        self.base = session.repository.commit(session.conf.branches[0] or "main")
        self.env = one_environment(session.conf, None)
        versions = [benchmark["version"] for benchmark in session.suite.benchmarks]
        key = digest(self.base.hash, self.env.name, versions)[:8]
        self.folder = layout.state_folder(f"{experiment}/{key}")
        say(f"Trials on {self.base.label} are kept in {self.folder}; delete it to start again.")
        self.planter = Planter(session.repository.path, self.base.hash, self.folder / "repository")
        self.project = self.new_project(self.folder / "project")

    def prebuild(self, base: str, head: str) -> None:
        """So that a trial's time is that of cached Builds."""
        with self._session.exclusive():
            clone = Repository(self.planter.clone)
            self.env.builder.pair(clone.commit(base), clone.commit(head))

    def keep(self, trial: str, record: dict[str, Any]) -> None:
        replace_text(self.folder / f"{trial}.json", json.dumps(record))

    def make(self, trials: Sequence[str], run: Callable[[str], dict[str, Any]]) -> None:
        """Those of the trials that are missing."""
        made = self.records()
        missing = [trial for trial in dict.fromkeys(trials) if trial not in made]
        for done, trial in enumerate(missing):
            say(f"Trial {done + 1} of {len(missing)}: {trial}")
            self.keep(trial, run(trial))

    def records(self) -> dict[str, dict[str, Any]]:
        paths = sorted(self.folder.glob("*.json"))
        return {path.stem: json.loads(path.read_text()) for path in paths}

    def new_project(self, folder: Path) -> Path:
        """The user's config and caches, with results and reports kept apart from theirs."""
        (folder / layout.STATE).mkdir(parents=True, exist_ok=True)
        cache = folder / layout.STATE / "cache"
        cache.unlink(missing_ok=True)
        cache.symlink_to(self._session.cache.root)
        conf = self._session.conf
        contents = config.contents(str(self.planter.clone), conf.benchmark_dir)
        contents |= {"env_dir": conf.env_dir, "matrix": conf.matrix, "pythons": conf.pythons}
        (folder / config.NAME).write_text(json.dumps(contents))
        return folder
