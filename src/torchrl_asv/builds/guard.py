"""Ties `torchrl` and `tensordict` to one Build, in every process of the benchmark environment.

A `.pth` file imports this at start-up, so it holds for spawned workers too, whatever else is on
their path. It runs there on its own and imports nothing of ours.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

MODULE = "_torchrl_asv_guard"
VARIABLES = {"torchrl": "ASV_TORCHRL_PATH", "tensordict": "ASV_TENSORDICT_PATH"}
HIDE_MPS = "ASV_HIDE_MPS"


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


class Blinded:
    """An editable install's finder. It would supply the modules that a Build lacks."""

    def __init__(self, finder: Any) -> None:
        self.finder = finder

    def find_spec(self, name: str, *others: Any) -> ModuleSpec | None:
        return None if name.partition(".")[0] in VARIABLES else self.finder.find_spec(name, *others)


class MpsHider:
    """No variable hides Apple's GPU. torch imports this module before anything can ask for it."""

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "torch.backends.mps":
            vars(sys.modules["torch._C"])["_mps_is_available"] = lambda: False


def bind() -> None:
    """To the Build that the variables name now."""
    folders = {name: os.environ[key] for name, key in VARIABLES.items() if key in os.environ}
    editable = [f for f in sys.meta_path if "editable" in getattr(f, "__module__", "")]
    sys.meta_path[:] = [Blinded(f) if f in editable else f for f in sys.meta_path]
    sys.meta_path.insert(0, BuildFinder(folders))
    sys.path[:0] = [f for f in folders.values() if f not in sys.path]  # for their metadata


if __name__ == MODULE:
    bind()
    if os.environ.get(HIDE_MPS):
        sys.meta_path.insert(0, MpsHider())
    if _script := os.environ.get("ASV_TRACE_SCRIPT"):  # a child of a case that is being traced
        with open(_script, "rb") as _file:
            exec(
                compile(_file.read(), _script, "exec"),
                {"__name__": "ASV_TRACE_SCRIPT", "__file__": _script},
            )
