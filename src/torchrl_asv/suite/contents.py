"""What `listing` tells `discovery` of a suite. Both processes import these types."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ListedCase:
    name: str
    description: str
    # The rest is what its class says in `about`. `Case` explains each.
    set: str = "core"
    upstream_ids: tuple[str, ...] = ()
    devices: tuple[str, ...] = ("cpu",)
    multiprocess: bool = False
    compiles: bool = False
    erratic: bool = False
    recipe: str = ""
    cuda_skip: str = ""


@dataclass(frozen=True)
class ListedBenchmark:
    # asv's own, as in benchmarks.json.
    record: dict[str, Any]
    cases: list[ListedCase]


@dataclass(frozen=True)
class ListedModule:
    source: str
    benchmarks: list[ListedBenchmark] = field(default_factory=list)
    # The traceback of its import.
    error: str | None = None


@dataclass(frozen=True)
class Listing:
    modules: dict[str, ListedModule]
    # As in `StandIns`.
    used: bool
    asked: bool
