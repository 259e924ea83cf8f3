"""Ties `torchrl` and `tensordict` to one Build, in every process of the benchmark environment.

A `.pth` file imports this at start-up, so it holds for spawned workers too, whatever else is on
their path. It runs there on its own and imports nothing of ours.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

MODULE = "_torchrl_asv_guard"
VARIABLES = {"torchrl": "ASV_TORCHRL_PATH", "tensordict": "ASV_TENSORDICT_PATH"}


class BuildFinder:
    def __init__(self, folders: dict[str, str]) -> None:
        self.folders = folders

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.folders:
            return None
        spec = PathFinder.find_spec(name, [self.folders[name]])
        if spec is None or spec.origin is None:
            raise ImportError(f"The Build in {self.folders[name]} has no {name}.", name=name)
        return spec


def bind() -> None:
    """To the Build that the variables name now."""
    folders = {name: os.environ[key] for name, key in VARIABLES.items() if key in os.environ}
    sys.meta_path.insert(0, BuildFinder(folders))
    sys.path[:0] = [f for f in folders.values() if f not in sys.path]  # for their metadata


if __name__ == MODULE:
    bind()
    if _script := os.environ.get("ASV_TRACE_SCRIPT"):  # a child of a case that is being traced
        with open(_script, "rb") as _file:
            exec(
                compile(_file.read(), _script, "exec"),
                {"__name__": "ASV_TRACE_SCRIPT", "__file__": _script},
            )
