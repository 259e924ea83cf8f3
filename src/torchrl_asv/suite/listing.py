"""The process behind `discovery`. It imports a suite, and prints what it holds as JSON.

It also runs in the benchmark environment, so it needs only asv_runner.
"""

import importlib
import importlib.util
import inspect
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from asv_runner._aux import update_sys_path
from asv_runner.benchmarks._base import _get_first_attr

from ..worker.benchmarks import benchmarks_in, combinations, suite_modules
from ..worker.bytecode import check_by_hash
from .contents import ListedBenchmark, ListedCase, ListedModule, Listing
from .stand_ins import StandIns


def listed_module(name: str, source: Path) -> ListedModule:
    try:
        benchmarks = benchmarks_in(importlib.import_module(name))
        return ListedModule(str(source), list(map(listed_benchmark, benchmarks)))
    except (Exception, SystemExit):
        return ListedModule(str(source), error=traceback.format_exc())


def listed_benchmark(benchmark: Any) -> ListedBenchmark:
    record = {
        key: value
        for key, value in vars(benchmark).items()
        if isinstance(value, str | int | float | list | dict) and not key.startswith("_")
    }
    owner = getattr(benchmark.func, "__self__", None)
    text = inspect.getdoc(benchmark.func) or (owner and type(owner).__doc__) or ""
    description = " ".join(text.split("\n\n")[0].split())
    cases = []
    for name, values in combinations(benchmark):
        about = owner.about(*values)._asdict() if owner and hasattr(owner, "about") else {}
        cases.append(ListedCase(name, description, **plain(about)))
    return ListedBenchmark(plain(record | direction_of(benchmark)), cases)


def plain(values: object) -> Any:
    """What JSON keeps of them. A stand-in among them raises here, so its module alone fails."""
    return json.loads(json.dumps(values, skipkeys=True, default=repr))


def direction_of(benchmark: Any) -> dict[str, bool]:
    """What a `track_` benchmark states as `higher_is_better`, which asv does not know of."""
    stated = _get_first_attr(benchmark._attr_sources, "higher_is_better", None)
    if stated is None or benchmark.type != "track":
        return {}
    if not isinstance(stated, bool):
        raise TypeError(
            f"higher_is_better of {benchmark.name} is {stated!r}. Make it True or False"
        )
    return {"higher_is_better": stated}


def main(folder: Path, real: str) -> None:
    """`real` names the libraries that get no stand-in: `none`, `installed` or `all`."""

    def stands_in(library: str, importer: str) -> bool:
        if library in ("torchrl", "tensordict"):
            return True
        if importer != folder.name or library in (importer, "asv_runner", *sys.stdlib_module_names):
            return False
        return real == "none" or not importlib.util.find_spec(library)

    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # for what the suite prints
    update_sys_path(str(folder))
    sources = suite_modules(folder)
    for source in sources.values():
        check_by_hash(source)
    stand_ins = StandIns(folder.name, stands_in)
    if real != "all":
        stand_ins.install()
    modules = {name: listed_module(name, source) for name, source in sources.items()}
    with output:
        output.write(json.dumps(Listing(modules, stand_ins.used, stand_ins.asked), default=vars))
