"""A benchmark environment: its pinned packages, the name of its series, and making it."""

import json
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from asv.environment import get_env_name
from filelock import FileLock
from packaging.utils import canonicalize_name

from ..builds import compiler, installing, testing
from ..builds.builder import Builder
from ..builds.eras import TODAY, Era
from ..builds.index import Published
from ..builds.runtime import Runtime, pins
from ..support import offline
from ..support.console import say
from ..support.errors import Error
from ..support.hashing import digest
from ..support.locks import holding
from ..support.processes import CommandError, clean_environ, run_logged
from .layout import shell_safe
from .project import Project

TYPE = "torchrl"
# The packages whose versions go into every stored result.
RECORDED = ("ale-py", "asv-runner", "dm-control", "gymnasium", "mujoco", "numpy", "torch")
THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
OLD_TORCH = (
    "Today's torch cannot run a commit this old, so it gets an environment of its time, with series"
    " of its own. On Linux that torch brings CUDA's libraries: a download of about 3 GB."
)
# It is written last: without it, the folder does not count.
INFO = "asv-env-info.json"

# The variables of a row of asv's matrix, by their tag, which is build or nobuild, and their name.
Tagged = Mapping[tuple[str, str], str]


class Environment:
    def __init__(
        self,
        project: Project,
        python: str,
        requirements: Mapping[str, str],
        tagged: Tagged,
        torch: str | None = None,
        era: Era = TODAY,
    ) -> None:
        """The middle three are one row of asv's matrix."""
        self.project = project
        self.python = python
        settings = project.settings
        self._era = era
        self._packages = era.pins
        self.row = (python, requirements, tagged)
        chosen: dict[str, str] = {
            canonicalize_name(k.removeprefix("pip+")): v for k, v in requirements.items()
        }
        if torch := torch or settings.torch:
            chosen["torch"] = torch
        self.has_chosen_torch = bool(chosen.get("torch") or project.interpreter)
        for name, version in chosen.items():
            self._packages[name] = version or self._packages.get(name, "")
        self.requirements = {name: self._packages[name] for name in (*RECORDED, *chosen)}
        if own := project.interpreter:
            if "torch" in chosen:
                raise Error("TORCHRL_ASV_PYTHON brings its own torch. Unset it, or name no torch.")
            python = self.python = own.version
            named = {name: self._packages[name] for name in chosen}
            self._packages = offline.simulators([*own.versions, *named]) | named
            versions = own.versions | self._packages
            self.requirements = {
                name: versions.get(name, "") for name in RECORDED if name != "asv-runner"
            } | named
        # Each of these makes a series of its own.
        self.tagged = dict(tagged)
        if settings.device != "cpu":
            self.tagged["nobuild", "TORCHRL_ASV_DEVICE"] = settings.device
        if settings.stock:  # raw times, which must not share a line with paired ones
            self.tagged["nobuild", "TORCHRL_ASV_STOCK"] = "1"
        if tensordict := project.tensordict:
            label = str(tensordict) if isinstance(tensordict, Published) else "checkout"
            self.tagged["nobuild", "TORCHRL_ASV_TENSORDICT"] = label
        self.series_variables = {name: value for (_, name), value in self.tagged.items()}
        summary = {"torch": f"{self.requirements['torch']}-{digest(self.requirements)[:6]}"}
        self.name = get_env_name(TYPE, python, summary, self.tagged)
        building = {name: value for (tag, name), value in self.tagged.items() if tag == "build"}
        contents: object = self._packages
        if own:  # the rest of the user's packages may change
            place = [str(own.program), own.site_folders]
            contents = [contents, place, installing.lacked_by(own), pins()]
        # Packages that move no pin go on top of the environment without them, to share its torch.
        self._additions = {name: self._packages[name] for name in chosen if name not in era.pins}
        self._base: Environment | None = None
        if self._additions and not own:
            pinned = {name: v for name, v in chosen.items() if name not in self._additions}
            self._base = Environment(project, python, pinned, tagged, torch, era)
            contents = [contents, "layer"]
        folder = Path(project.conf.env_dir, digest(python, contents, building)[:12])
        base = self._base.runtime if self._base else None
        self.runtime: Runtime = Runtime(
            folder.resolve(), project.logs, building, own, settings.device, base, era != TODAY
        )

    def of_era(self, era: Era) -> "Environment":
        return self if era == self._era else Environment(self.project, *self.row, era=era)

    def with_torch(self, version: str) -> "Environment":
        return Environment(self.project, *self.row, version, self._era)

    @property
    def variables(self) -> dict[str, str]:
        """Those that a benchmark gets under asv."""
        facts = {"PROJECT": self.project.conf.project, "CONF_DIR": Path.cwd(), "ENV_TYPE": TYPE}
        facts |= {"ENV_NAME": self.name, "ENV_DIR": self.runtime.folder}
        named = {f"ASV_{name}": str(value) for name, value in facts.items()}
        return {"ASV": "true", **named, **self.series_variables}

    @cached_property
    def builder(self) -> Builder:
        """The first use installs the environment, where that is missing."""
        runtime, device = self.runtime, self.project.settings.device
        self.install()
        if device == "cuda":
            runtime.require_gpu()
        torch = runtime.version("torch")
        say(f"Environment {self.name}: Python {self.python}, torch {torch}, on {device}")
        return self.fetcher

    @cached_property
    def test_packages(self) -> Path | None:
        """The folder of pytest and what else TorchRL's tests import. None if it cannot be had."""
        try:
            return testing.packages_for(self.runtime, self.project.cache)
        except Error as error:
            say(f"Your cases go on without pytest. {error}")
            return None

    @cached_property
    def fetcher(self) -> Builder:
        """The builder, to fetch for other machines. This one needs no GPU."""
        return Builder(self.runtime, self.project.cache, self.project.tensordict)

    @property
    def is_installed(self) -> bool:
        return (self.runtime.folder / INFO).exists() and self.runtime.python.exists()

    def install(self) -> None:
        compiler.identify(self.runtime.environ())
        if self._base:
            self._base.install()
            shell_safe(self._base.runtime.folder)  # the link that we see it through may have gone
        if not self.is_installed:
            # A command that only lists cases may be at it too.
            with holding(FileLock(self.project.cache.root / "install.lock"), self.runtime.folder):
                if not self.is_installed:
                    self._install()
        self.runtime.install_guard()

    def _install(self) -> None:
        folder, logs = self.runtime.folder, self.runtime.logs
        python = sys.executable if self.python == THIS_PYTHON else self.python
        if own := self.runtime.own:
            python = str(own.program)
            say(f"Installing the tools that go beside {python}, once, in {folder}")
        elif self._base:
            say(f"Installing {', '.join(self._additions)}, once, in {folder}")
        else:
            if self._era != TODAY:
                say(OLD_TORCH)
            say(f"Installing torch {self._packages['torch']} and the simulators, once, in {folder}")
        command = [sys.executable, "-m", "virtualenv", "--clear", "--no-periodic-update"]
        quiet = clean_environ() | {"PYTHONDONTWRITEBYTECODE": "1"}
        try:
            run_logged(
                [*command, "--python", python, folder], logs / "virtualenv.log", cwd=logs, env=quiet
            )
        except CommandError as error:
            raise Error(f"virtualenv could not make {folder}: {error}") from None
        if own:
            installing.overlay(self.runtime, self._packages)
        elif base := self.runtime.base:
            packages = shell_safe(base.folder) / base.site_packages.relative_to(base.folder)
            installing.layer(self.runtime, self._additions, packages)
        else:
            installing.install(self.runtime, self._packages, self._era.pins)
        info = {"tool_name": TYPE, "python": self.python, "requirements": self.requirements}
        info |= {"build_env_vars": dict(self.runtime.build_variables)}
        (folder / INFO).write_text(json.dumps(info))
