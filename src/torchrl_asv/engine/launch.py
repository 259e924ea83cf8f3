"""How a run starts its processes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..project.environment import Environment
from ..project.project import Project
from ..suite.cases import Case


@dataclass(frozen=True)
class Launch:
    """What all the servers of a run have in common."""

    environment: Environment
    # asv's `-a`: benchmark attributes, `timeout` and `cpu_affinity`.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # asv's `--launch-method`.
    method: str | None = None

    @property
    def project(self) -> Project:
        return self.environment.project

    @property
    def import_each_time(self) -> bool:
        return (self.method or self.project.conf.launch_method) == "spawn"

    def timeout(self, case: Case) -> float:
        asked = max(self.attributes.get("timeout", 0), self.project.settings.timeout or 0)
        return asked or case.benchmark.get("timeout") or self.project.conf.default_benchmark_timeout
