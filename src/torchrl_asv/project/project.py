"""One command's view of the config, the user's variables, the repository and the suite."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from asv.config import Config

from ..builds import releases, tensordicts
from ..builds.cache import Cache
from ..builds.index import Index
from ..builds.runtime import Runtime
from ..git.repository import URL, Repository
from ..history.store import Store
from ..suite.cases import Case, Suite
from ..suite.discovery import discover
from ..suite.selection import select
from ..support.errors import Error
from ..support.processes import interruptible
from . import layout
from .settings import Settings

LAUNCH_METHODS = (None, "auto", "forkserver", "spawn")
REPEATED_VARIABLES = ("TORCHRL_ASV_DEVICE", "TORCHRL_ASV_TENSORDICT", "TORCHRL_ASV_TORCH")


class Session:
    # asv makes our environment and repository objects itself, and can hand them nothing of ours.
    current: ClassVar["Session"]

    def __init__(self, conf: Config, args: Any = None) -> None:
        self.conf = conf
        self.settings = Settings.read()
        self.cases: list[Case] = []
        self.patterns: Sequence[str] = ()
        self.attributes: dict[str, Any] = getattr(args, "attribute", None) or {}
        self.launch_method = getattr(args, "launch_method", None) or conf.launch_method
        self._fetch = not getattr(args, "no_pull", False)
        # With --config, asv has left the folder that the user's relative paths start from.
        moved = getattr(args, "config", None)
        self._typed_in = Path(os.environ.get("PWD", ".") if moved else ".").absolute()
        if self.launch_method not in LAUNCH_METHODS:
            raise Error(f"`launch_method` is {self.launch_method!r}. Use forkserver or spawn.")
        conf.benchmark_dir = str(layout.suite_folder(conf.benchmark_dir))
        conf.env_dir = os.path.abspath(conf.env_dir)
        conf.dvcs = "torchrl"
        Session.current = self

    @cached_property
    def logs(self) -> Path:
        return layout.state_folder("logs")

    @cached_property
    def cache(self) -> Cache:
        return Cache(layout.state_folder("cache").resolve(), self.settings.cache_bytes)

    @cached_property
    def store(self) -> Store:
        layout.state_folder("")
        return Store(Path(self.conf.results_dir))

    @cached_property
    def suite(self) -> Suite:
        return discover(Path(self.conf.benchmark_dir))

    @cached_property
    def tensordict(self) -> tensordicts.Tensordict | None:
        text = self.settings.tensordict
        return tensordicts.parse_override(text, self._typed_in) if text else None

    @cached_property
    def repository(self) -> Repository:
        location = self.settings.repo or self.conf.repo
        if URL.match(location):
            return Repository.mirror(location, layout.state_folder("mirrors"), fetch=self._fetch)
        base = self._typed_in if self.settings.repo else Path()
        path = (base / Path(location).expanduser()).resolve()
        if path != Path(layout.BUILT_IN_HISTORY).resolve():
            return Repository(path)
        if not path.exists():
            releases.assemble(path, releases.BUILT_IN, Index(Path(sys.executable), self.logs))
        return Repository(path, f"{path} (the built-in release history)")

    def choose(self, patterns: Sequence[str]) -> list[Case]:
        self.patterns = patterns
        self.cases = select(self.suite, patterns, self.settings.set, self.settings.device)
        return self.cases

    def refuse_variables(self, what: str, stock: bool = False) -> None:
        """For a command that would otherwise ignore them."""
        if self.settings.shard:
            raise Error(f"TORCHRL_ASV_SHARD does not apply to {what}. Unset it.")
        if stock and self.settings.stock:
            raise Error(f"TORCHRL_ASV_STOCK does not apply to {what}. Unset it.")

    def facts(self, runtime: Runtime) -> dict[str, Any]:
        """What every report states, with the variables that its commands must repeat."""
        variables = {name: os.environ[name] for name in REPEATED_VARIABLES if os.environ.get(name)}
        if self.settings.repo:
            variables["TORCHRL_REPO"] = self.repository.location
        return {
            "repository": self.repository.location,
            "torch": runtime.version("torch"),
            "device": self.settings.device,
            "variables": variables,
        }

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """For anything that builds or measures: one run at a time, which leaves nothing running."""
        with interruptible(), self.cache.locked():
            yield
            self.cache.trim(in_use=())
