"""Where a process takes the two measured packages from."""

import importlib.util
import os

PACKAGES = ("torchrl", "tensordict")


def origins() -> dict[str, str | None]:
    """Each package's `__init__.py`."""
    specs = {name: importlib.util.find_spec(name) for name in PACKAGES}
    return {name: spec.origin if spec else None for name, spec in specs.items()}


def package_folders() -> list[str]:
    return [os.path.dirname(origin) for origin in origins().values() if origin]
