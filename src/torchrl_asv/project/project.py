"""One command's view of the config, the user's variables, the repository and the suite."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from asv.config import Config

from ..builds import releases, tensordicts
from ..builds.cache import Cache
from ..builds.index import Index
from ..builds.interpreter import Interpreter
from ..git.repository import URL, Commit, Repository
from ..suite import extra
from ..suite.cases import Case, Suite
from ..suite.discovery import Libraries, discover
from ..suite.patterns import select
from ..support.errors import Error
from . import config, layout
from .settings import AFFECTED, PREFIX, Settings

REPEATED_VARIABLES = (
    "BASE_TENSORDICT",
    "BASE_TORCH",
    "DEVICE",
    "EXTRA",
    "FIGURE",
    "PYTHON",
    "TENSORDICT",
    "TIMEOUT",
    "TORCH",
)


class Project:
    def __init__(
        self,
        conf: Config,
        typed_in: Path = Path(),
        fetch: bool = True,
        config_file: str | None = None,
    ) -> None:
        """`typed_in` is the folder that the user's relative paths start from.

        `config_file` is `--config`, whose folder is then the working one.
        """
        self.config_file = config_file and str(Path(Path(config_file).name).absolute())
        config.check(conf)
        self.conf = conf
        self.settings = Settings.read()
        if conf.environment_type == "torchrl" or not self.settings.stock:
            config.refuse_unfollowed(conf)
        self.suite_folder = layout.suite_folder(conf.benchmark_dir)
        self.typed_in = typed_in.absolute()
        self._fetch = fetch
        # Where cases are listed that depend on what they import. It needs this object to exist.
        self.libraries: Libraries | None = None

    @cached_property
    def logs(self) -> Path:
        return layout.state_folder("logs")

    @cached_property
    def cache(self) -> Cache:
        return Cache(layout.state_folder("cache").resolve(), self.settings.cache_mb * 2**20)

    @cached_property
    def results(self) -> Path:
        layout.state_folder("")
        return Path(self.conf.results_dir).absolute()

    @cached_property
    def suite(self) -> Suite:
        suite = discover(self.suite_folder, self.libraries)
        own = extra.cases_in(self.extra_folder, self.libraries) if self.extra_folder else []
        return dataclasses.replace(suite, cases=(*suite.cases, *own))

    @cached_property
    def extra_folder(self) -> Path | None:
        texts = self.settings.extra.split(os.pathsep)
        paths = [self.typed_in / os.path.expanduser(text) for text in texts if text]
        return extra.package_of(paths, layout.state_folder("extra")) if paths else None

    @cached_property
    def interpreter(self) -> Interpreter | None:
        text = self.settings.python
        return Interpreter.named(text, self.typed_in) if text else None

    @cached_property
    def tensordict(self) -> tensordicts.Tensordict | None:
        return self._tensordict("TENSORDICT", self.settings.tensordict)

    @cached_property
    def base_tensordict(self) -> tensordicts.Tensordict | None:
        return self._tensordict("BASE_TENSORDICT", self.settings.base_tensordict)

    @cached_property
    def tensordict_repository(self) -> Repository | None:
        if not (text := self.settings.tensordict_repo):
            return None
        path = (self.typed_in / os.path.expanduser(text)).resolve()
        if not ((path / ".git").exists() and (path / "tensordict/__init__.py").exists()):
            raise Error(f"{PREFIX}TENSORDICT_REPO is {text!r}. Set it to a clone of tensordict.")
        return Repository(path, package="tensordict")

    def _tensordict(self, name: str, text: str) -> tensordicts.Tensordict | None:
        return tensordicts.parse_override(PREFIX + name, text, self.typed_in) if text else None

    @cached_property
    def repository(self) -> Repository:
        location = self.settings.repo or self.conf.repo
        if URL.match(location):
            return Repository.mirror(location, layout.state_folder("mirrors"), fetch=self._fetch)
        base = self.typed_in if self.settings.repo else Path()
        path = (base / os.path.expanduser(location)).resolve()
        if path != Path(layout.BUILT_IN_HISTORY).resolve():
            return Repository(path)
        if not path.exists():
            index = Index(Path(sys.executable), self.logs)
            releases.assemble(path, releases.BUILT_IN, index, leave_out=True)
        return Repository(path, f"{path} (the built-in release history)")

    @cached_property
    def branches(self) -> list[str]:
        names = [branch or "main" for branch in self.conf.branches]
        try:
            for name in names:
                self.repository.commit(name)
        except Error as error:
            raise Error(f"{error} Correct `branches` in {config.NAME}.") from None
        return names

    def commit(self, revision: str | None) -> Commit:
        """The named commit, or else the tip of the first branch."""
        return self.repository.commit(revision or self.branches[0])

    def choose(self, patterns: Sequence[str]) -> list[Case]:
        """The cases of `-b` or of the set. With no change to go by, `affected` means `core`."""
        name = "core" if self.settings.set == AFFECTED else self.settings.set
        return select(self.suite, patterns, name, self.settings.device)

    def chooses_by_change(self, patterns: Sequence[str]) -> bool:
        """Whether neither `-b` nor a set names the cases."""
        return self.settings.set == AFFECTED and not patterns

    def runnable(self) -> list[Case]:
        return [c for c in self.suite.cases if self.settings.device in c.devices or c.error]

    def refuse_variables(self, what: str, stock: bool = False) -> None:
        """Raise if a variable is set that the command `what` would ignore."""
        if self.settings.shard:
            raise Error(f"TORCHRL_ASV_SHARD does not apply to {what}. Unset it.")
        if self.settings.sides_differ:
            raise Error(f"{what} has no base side. Unset the variables that start {PREFIX}BASE_.")
        if stock and self.settings.stock:
            raise Error(f"TORCHRL_ASV_STOCK does not apply to {what}. Unset it.")

    @property
    def variables(self) -> dict[str, str]:
        """The variables that the commands in a report must repeat."""
        names = [PREFIX + name for name in REPEATED_VARIABLES]
        variables = {name: os.environ[name] for name in names if os.environ.get(name)}
        if self.settings.repo:
            variables["TORCHRL_REPO"] = self.repository.location
        return variables

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """Wait until no other command builds or measures here. Afterwards, trim the cache."""
        with self.cache.locked():
            yield
            self.cache.release_all()
            self.cache.trim()
