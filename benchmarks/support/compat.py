"""Differences between TorchRL releases, found by feature and never by version."""

import importlib.util
import inspect
from typing import Any


def renamed(module: Any, name: str, old_name: str) -> Any:
    """A class under its present name, or its former one. With neither, the case fails."""
    if hasattr(module, old_name) and not hasattr(module, name):
        return getattr(module, old_name)
    return getattr(module, name)


def sampler(name: str) -> Any:
    """A sampler class. Until 2024, `torchrl.data` did not export them all."""
    data = importlib.import_module("torchrl.data")
    return getattr(data if hasattr(data, name) else data.replay_buffers, name)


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


def accepted(owner: Any, **settings: Any) -> dict[str, Any]:
    """Those of the settings that a class's constructor takes. An old release has no such choice."""
    constructors = [vars(base)["__init__"] for base in owner.__mro__ if "__init__" in vars(base)]
    known = {name for each in constructors for name in inspect.signature(each).parameters}
    return {name: value for name, value in settings.items() if name in known}


def name_log_prob(batch: Any, loss: Any) -> None:
    """Before 0.7, a loss looks for the action's log-probability under another key."""
    if getattr(loss.tensor_keys, "sample_log_prob", "") == "sample_log_prob":
        batch.rename_key_("action_log_prob", "sample_log_prob")


def require_package(name: str) -> None:
    if importlib.util.find_spec(name) is None:
        raise NotImplementedError(f"package absent: add {name} to the matrix in asv.conf.json")
