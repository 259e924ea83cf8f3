"""Differences between TorchRL releases, found by feature and never by version."""

import importlib.util
import inspect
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


def present(module: str, name: str) -> Any:
    """What a module exports. Its absence is a skip; a module that fails to import is a failure."""
    parts = module.split(".")
    paths = (".".join(parts[: depth + 1]) for depth in range(len(parts)))
    if all(map(importlib.util.find_spec, paths)):
        found = getattr(importlib.import_module(module), name, None)
        if found is not None:
            return found
    raise NotImplementedError(f"API absent: {module}.{name}")


def require_argument(owner: type, argument: str) -> None:
    """Skip where a class's constructor does not take this argument."""
    constructors = [vars(base)["__init__"] for base in owner.__mro__ if "__init__" in vars(base)]
    if not any(argument in inspect.signature(known).parameters for known in constructors):
        raise NotImplementedError(f"API absent: {owner.__name__}({argument}=)")


def require_package(name: str) -> None:
    if importlib.util.find_spec(name) is None:
        raise NotImplementedError(f"package absent: add {name} to the matrix in asv.conf.json")
