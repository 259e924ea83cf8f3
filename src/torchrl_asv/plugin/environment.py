"""Our environment and repository as asv's types, for its matrix and its own commands."""

import contextlib
from pathlib import Path

from asv import util
from asv.config import Config
from asv.console import log
from asv.environment import get_environments
from asv.plugins.git import Git
from asv.plugins.virtualenv import Virtualenv
from asv.repo import NoSuchNameError

from ..builds.builder import Build
from ..engine.context import RunContext
from ..project.environment import TYPE, Environment, Tagged
from ..project.libraries import RealLibraries
from ..project.project import Project
from ..support.console import escaped
from ..support.errors import BuildError, Error


class ProjectHandle(str):
    """As `conf.repo`, the one value of ours that asv hands to both types below."""

    project: Project


class TorchRLEnvironment(Virtualenv):
    tool_name = TYPE

    def __init__(
        self, conf: Config, python: str, requirements: dict[str, str], tagged_env_vars: Tagged
    ) -> None:
        self.ours = ours = Environment(conf.repo.project, python, requirements, tagged_env_vars)
        self.build: Build | None = None
        # By commit: Builds to use in place of those that each would get alone. None fails.
        self.builds: dict[str, Build | None] = {}
        # asv would add the build requirements of any pyproject.toml in the working folder.
        with contextlib.chdir(Path(__file__).parent):
            super().__init__(conf, python, dict(ours.requirements), ours.tagged)
        self._global_env_vars |= ours.variables

    @property
    def name(self) -> str:
        return self.ours.name

    @property
    def dir_name(self) -> str:
        return str(self.ours.runtime.folder)

    def create(self) -> None:
        log.flush()
        assert self.ours.builder

    def install_project(self, conf: Config, repo: Git, commit_hash: str) -> None:
        log.flush()
        if commit_hash not in self.builds:
            try:
                commit = self.ours.project.repository.commit(commit_hash)
                self.builds[commit_hash] = self.ours.builder.build(commit)
            except BuildError as error:
                log.error(escaped(str(error)))
                self.builds[commit_hash] = None
        self.build = self.builds[commit_hash]
        if self.build is None:  # asv goes on to the next commit after this kind of error alone
            raise util.ProcessError(["build", commit_hash], 1, "", "")
        self._set_commit_hash(commit_hash)
        self._global_env_vars |= self.build.variables()

    def _get_installed_commit_hash(self) -> str | None:
        return self.build.commit.hash if self.build else None


class UnknownRevisionError(Error, NoSuchNameError):
    """asv catches this where it can do without the name, and shows our message where it cannot."""


class TorchRLRepo(Git):
    dvcs = TYPE

    def __init__(self, url: ProjectHandle, mirror_path: str) -> None:
        self._repository = url.project.repository
        super().__init__(str(self._repository.path), mirror_path)
        self._default_branch = "main"

    @classmethod
    def url_match(cls, url: str) -> bool:
        return False

    def get_hash_from_name(self, name: str | None) -> str:
        try:
            return self._repository.commit(self.get_branch_name(name)).hash
        except Error as error:
            raise UnknownRevisionError(str(error)) from None

    def get_hashes_from_range(self, range_spec: str) -> list[str]:
        return self._repository.hashes(range_spec)


def asv_config(project: Project) -> Config:
    """The config with which asv's own code uses the types above."""
    conf = Config()
    vars(conf).update(vars(project.conf))
    conf.repo = ProjectHandle(project.conf.repo)
    conf.dvcs = TYPE
    conf.repo.project = project
    conf.benchmark_dir = str(project.suite_folder)
    return conf


def environments(project: Project, specifiers: list[str] | None = None) -> list[Environment]:
    found = list(get_environments(asv_config(project), specifiers))
    if not found:
        raise Error("No environment is available. Check --python, -E and `pythons` in the config.")
    for environment in found:
        if not isinstance(environment, TorchRLEnvironment):
            raise Error(
                f"The environment type {environment.tool_name!r} cannot hold a Build. Leave out -E"
                ' and --python=same, and set "environment_type" to "torchrl"; or set'
                " TORCHRL_ASV_STOCK=1."
            )
    return [environment.ours for environment in found]


def one_environment(project: Project, specifiers: list[str] | None = None) -> Environment:
    first, *others = found = environments(project, specifiers)
    if others:
        names = ", ".join(environment.name for environment in found)
        raise Error(f"This command uses one environment. Choose it with -E: {names}")
    return first


def libraries(project: Project, specifiers: list[str] | None, head: str | None) -> RealLibraries:
    """As in asv, the first environment lists the cases of all."""
    if project.settings.stock:  # its environments may be of any type
        specifiers = [TYPE]
    return RealLibraries(lambda: RunContext(environments(project, specifiers)[0]), head)
