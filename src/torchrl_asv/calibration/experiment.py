"""Where an experiment works: a clone to plant in, a project of its own, and its saved trials."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from ..git.repository import Repository
from ..project import config, layout
from ..project.environment import Environment
from ..support.atomic import replace_text
from ..support.console import say
from ..support.errors import Error
from ..support.hashing import digest
from . import trials
from .plants import Planter
from .records import Record


class Experiment:
    def __init__(self, environment: Environment, name: str, any_device: bool = False) -> None:
        self.env = environment
        project = environment.project
        if (project.settings.device != "cpu" and not any_device) or project.settings.stock:
            raise Error(
                "Trials set their own mode. Unset TORCHRL_ASV_DEVICE and TORCHRL_ASV_STOCK."
            )
        project.refuse_variables("trials")
        self.base = project.repository.commit(project.branches[0])
        versions = [benchmark["version"] for benchmark in project.suite.benchmarks]
        key = digest(self.base.hash, self.env.name, versions)[:8]
        self.folder = layout.state_folder(f"{name}/{key}")
        say(f"Trials on {self.base.label} are kept in {self.folder}; delete it to start again.")
        self.planter = Planter(project.repository.path, self.base.hash, self.folder / "repository")
        self.project = self.new_project(self.folder / "project")

    def prebuild(self, base: str, head: str) -> None:
        """So that a trial's time is that of cached Builds."""
        with self.env.project.exclusive():
            clone = Repository(self.planter.clone)
            self.env.builder.pair(clone.commit(base), clone.commit(head))

    def run(self, name: str, trial: trials.Trial) -> Record:
        return trials.run(trial, self.project, self.folder / f"{name}.log")

    def make(self, names: Iterable[str], run: Callable[[str], Record]) -> None:
        """Those of the trials that are missing."""
        made = self.records()
        missing = [name for name in dict.fromkeys(names) if name not in made]
        for done, name in enumerate(missing):
            say(f"Trial {done + 1} of {len(missing)}: {name}")
            self.keep(name, run(name))

    def made(self) -> dict[str, Record]:
        return msgspec.convert(self.records(), dict[str, Record])

    def keep(self, name: str, record: object) -> None:
        replace_text(self.folder / f"{name}.json", msgspec.json.encode(record).decode())

    def records(self) -> dict[str, dict[str, Any]]:
        """Whatever was kept, as JSON."""
        paths = sorted(self.folder.glob("*.json"))
        return {path.stem: json.loads(path.read_text()) for path in paths}

    def new_project(self, folder: Path) -> Path:
        """The user's config and caches, with results and reports kept apart from theirs."""
        self.configure(folder, str(self.env.project.suite_folder))
        cache = folder / layout.STATE / "cache"
        cache.unlink(missing_ok=True)
        cache.symlink_to(self.env.project.cache.root)
        return folder

    def configure(self, folder: Path, suite: str) -> None:
        """Make it a project that measures the clone in the user's environment."""
        (folder / layout.STATE).mkdir(parents=True, exist_ok=True)
        conf = self.env.project.conf
        contents = config.contents(str(self.planter.clone), suite)
        contents |= {
            "env_dir": str(Path(conf.env_dir).absolute()),
            "matrix": conf.matrix,
            "pythons": conf.pythons,
        }
        (folder / config.NAME).write_text(json.dumps(contents))
