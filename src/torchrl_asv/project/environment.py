"""asv's virtualenv environment, with pinned packages underneath and a Build on top."""

import contextlib
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.environment import get_env_name, get_environments
from asv.plugins.virtualenv import Virtualenv
from packaging.utils import canonicalize_name

from ..builds import compiler
from ..builds.builder import Build, Builder
from ..builds.cache import digest
from ..builds.index import Published
from ..builds.runtime import Runtime, pins
from ..engine.server import Launch
from ..git.repository import Commit
from ..support.console import say
from ..support.errors import BuildError, Error
from ..support.processes import CommandError, run_logged
from .project import Session

# The packages whose versions go into every stored result.
RECORDED = ("ale-py", "asv-runner", "dm-control", "gymnasium", "mujoco", "numpy", "torch")
THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


class TorchRLEnvironment(Virtualenv):
    tool_name = "torchrl"
    _is_setup: bool

    def __init__(
        self, conf: Any, python: str, requirements: dict[str, str], tagged_env_vars: dict[Any, str]
    ) -> None:
        self.session = session = Session.current
        self.build: Build | None = None
        self._compared: dict[str, Build] = {}
        self._unbuildable: set[str] = set()
        self._packages = pins()
        chosen = {canonicalize_name(k.removeprefix("pip+")): v for k, v in requirements.items()}
        if session.settings.torch:
            chosen[canonicalize_name("torch")] = session.settings.torch
        for name, version in chosen.items():
            self._packages[name] = version or self._packages.get(name, "")
        recorded = {name: self._packages[name] for name in (*RECORDED, *chosen)}
        # Each of these makes a series of its own.
        variables = dict(tagged_env_vars)
        if session.settings.device != "cpu":
            variables["nobuild", "TORCHRL_ASV_DEVICE"] = session.settings.device
        if session.settings.stock:  # raw times, which must not share a line with paired ones
            variables["nobuild", "TORCHRL_ASV_STOCK"] = "1"
        if tensordict := session.tensordict:
            label = str(tensordict) if isinstance(tensordict, Published) else "checkout"
            variables["nobuild", "TORCHRL_ASV_TENSORDICT"] = label
        # asv would add the build requirements of any pyproject.toml in the working folder.
        with contextlib.chdir(Path(__file__).parent):
            super().__init__(conf, python, recorded, variables)
        self._global_env_vars["ASV_CONF_DIR"] = str(Path.cwd())
        if python == THIS_PYTHON:
            self._executable = sys.executable
        self.runtime = Runtime(Path(self._path).resolve(), session.logs, self.build_env_vars)

    @property
    def name(self) -> str:
        summary = {"torch": f"{self._requirements['torch']}-{digest(self._requirements)[:6]}"}
        return get_env_name(self.tool_name, self._python, summary, self._tagged_env_vars)

    @property
    def dir_name(self) -> str:
        return digest(self._python, self._packages, self.build_env_vars)[:12]

    @cached_property
    def builder(self) -> Builder:
        self.create()
        return Builder(self.runtime, self.session.cache, self.session.tensordict)

    def launch(self) -> Launch:
        return Launch(
            self.runtime,
            self.session.cache,
            self.session.suite.folder,
            {**self._global_env_vars, **self.env_vars},
            self.session.attributes,
            self._default_benchmark_timeout,
            import_each_time=self.session.launch_method == "spawn",
        )

    def create(self) -> None:
        if self._is_setup:
            return
        compiler.identify(self.runtime.environ())
        if not self.check_presence():
            self._setup()
            self.save_info_file(self._path)  # last: without it, the folder does not count
        self.runtime.install_guard()
        if self.session.settings.device == "cuda":
            self.runtime.require_gpu()
        self._is_setup = True
        torch, device = self.runtime.version("torch"), self.session.settings.device
        say(f"Environment {self.name}: Python {self._python}, torch {torch}, on {device}")

    def _setup(self) -> None:
        say(f"Installing torch {self._packages['torch']} and the simulators, once, in {self._path}")
        command = [sys.executable, "-m", "virtualenv", "--clear", "--no-periodic-update"]
        command += ["--python", self._executable, str(self.runtime.folder)]
        try:
            run_logged(command, self.runtime.logs / "virtualenv.log", cwd=self.runtime.logs)
        except CommandError as error:
            raise Error(f"virtualenv could not make {self._path}: {error}") from None
        self.runtime.install(self._packages)

    def compare(self, base: Build, head: Build) -> None:
        """Use these Builds for their commits, not the ones that each would get alone."""
        self._compared = {build.commit.hash: build for build in (base, head)}

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        if self.installed_commit_hash == commit_hash:
            return
        self.build = None
        if commit_hash not in self._unbuildable:
            try:
                self.install(self.session.repository.commit(commit_hash))
            except BuildError as error:
                log.error(str(error))
                self._unbuildable.add(commit_hash)
        if self.build is None:  # asv goes on to the next commit after this kind of error alone
            raise util.ProcessError(["build", commit_hash], 1, "", "")

    def install(self, commit: Commit) -> Build:
        """Make it the Build that asv's runner measures."""
        self.build = self._compared.get(commit.hash) or self.builder.build(commit)
        self._set_commit_hash(commit.hash)
        self._global_env_vars |= self.build.variables()
        return self.build

    def _get_installed_commit_hash(self) -> str | None:
        return self.build.commit.hash if self.build else None


def our_environments(conf: Any, specifiers: list[str] | None) -> list[TorchRLEnvironment]:
    environments = list(get_environments(conf, specifiers))
    if not environments:
        raise Error("No environment is available. Check --python, -E and `pythons` in the config.")
    for environment in environments:
        if not isinstance(environment, TorchRLEnvironment):
            raise Error(
                f"The environment type {environment.tool_name!r} cannot hold a Build. Leave out -E"
                ' and --python=same, and set "environment_type" to "torchrl"; or set'
                " TORCHRL_ASV_STOCK=1."
            )
    return environments


def one_environment(conf: Any, specifiers: list[str] | None) -> TorchRLEnvironment:
    first, *others = our_environments(conf, specifiers)
    if others:
        names = ", ".join(environment.name for environment in (first, *others))
        raise Error(f"A comparison uses one environment. Choose it with -E: {names}")
    return first
