"""Reads benchmark classes with asv_runner, one module at a time, so that each fails alone."""

import inspect
import itertools
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from asv_runner.discovery import _get_benchmark


def suite_modules(folder: Path, package: str = "") -> dict[str, Path]:
    package = f"{package}.{folder.name}".lstrip(".")
    modules = {package: folder / "__init__.py"}
    for path in sorted(folder.iterdir()):
        if (path / "__init__.py").is_file():
            modules |= suite_modules(path, package)
        elif path.suffix == ".py" and not path.name.startswith(("__", ".")):
            modules[f"{package}.{path.stem}"] = path
    return modules


def benchmarks_in(module: ModuleType) -> Iterator[Any]:
    for name, member in list(vars(module).items()):
        found = []
        if name.startswith("_"):
            continue
        if inspect.isfunction(member):
            found = [_get_benchmark(name, module, None, member)]
        elif inspect.isclass(member) and not inspect.isabstract(member):
            methods = inspect.getmembers(
                member, lambda m: inspect.isfunction(m) or inspect.ismethod(m)
            )
            found = [_get_benchmark(name, module, member, method) for name, method in methods]
        yield from filter(None, found)


def combinations(benchmark: Any) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """The name of each case, as asv spells it, and its parameter values."""
    labels = itertools.product(*benchmark.params)
    for label, values in zip(labels, itertools.product(*benchmark._params), strict=True):
        yield f"{benchmark.name}({', '.join(label)})" if label else benchmark.name, values
