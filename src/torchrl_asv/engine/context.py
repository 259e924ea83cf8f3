"""How a run starts its processes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..builds import guard
from ..git.repository import Commit
from ..project import eras
from ..project.environment import Environment
from ..project.project import Project
from ..suite.cases import Case
from ..worker.system import SYSTEM


@dataclass(frozen=True)
class RunContext:
    """What all the servers of a run have in common."""

    environment: Environment
    # asv's `-a`: benchmark attributes, `timeout` and `cpu_affinity`.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # asv's `--launch-method`.
    method: str | None = None

    @property
    def project(self) -> Project:
        return self.environment.project

    def for_commit(self, commit: Commit) -> "RunContext":
        """With the environment of the commit's time."""
        return replace(self, environment=eras.for_one(self.environment, commit))

    def for_both(self, base: Commit, head: Commit, command: eras.Command) -> "RunContext":
        return replace(self, environment=eras.for_both(self.environment, base, head, command))

    @property
    def import_each_time(self) -> bool:
        return (self.method or self.project.conf.launch_method) == "spawn"

    @property
    def variables(self) -> dict[str, str]:
        """Those that every measured process gets."""
        hidden = {}
        if self.project.settings.device == "cpu":  # TorchRL synchronizes any GPU that it sees
            hidden["CUDA_VISIBLE_DEVICES"] = ""
            if not SYSTEM.linux:
                hidden[guard.HIDE_MPS] = "1"
        return hidden | self.environment.variables

    def timeout(self, case: Case) -> float:
        default = self.project.conf.default_benchmark_timeout
        return self._asked_timeout or case.benchmark.get("timeout") or default

    def setup_cache_timeout(self, case: Case) -> float:
        """As in asv: the function's own `timeout`, or else the longest among its cases."""
        key = case.benchmark["setup_cache_key"]
        sharing = [c for c in self.project.suite.cases if c.benchmark.get("setup_cache_key") == key]
        own = case.benchmark.get("setup_cache_timeout")
        return max(own, self._asked_timeout) if own else max(map(self.timeout, [case, *sharing]))

    @property
    def _asked_timeout(self) -> float:
        return max(self.attributes.get("timeout", 0), self.project.settings.timeout or 0)
