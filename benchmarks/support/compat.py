"""Differences between TorchRL releases, found by feature and never by version."""

import importlib.util
from types import ModuleType
from typing import Any


def renamed(module: ModuleType, name: str, old_name: str) -> Any:
    """A class under its present name, or its former one. With neither, the case fails."""
    if hasattr(module, old_name) and not hasattr(module, name):
        return getattr(module, old_name)
    return getattr(module, name)


def require_extension() -> None:
    """Skip where no extension was built. One that exists and does not load is a failure."""
    if importlib.util.find_spec("torchrl._torchrl") is None:
        raise NotImplementedError(
            "API absent: this TorchRL came without C++ sources, so it has no native extension"
        )
    importlib.import_module("torchrl._torchrl")
