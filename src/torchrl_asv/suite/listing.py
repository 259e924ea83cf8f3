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
from .stand_ins import StandIns


def entry_of(benchmark: Any) -> dict[str, Any]:
    """asv's record of it, and the facts of each of its cases, as plain values."""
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
        cases.append({"name": name, "description": description, **about})
    entry = {"benchmark": record | direction_of(benchmark), "cases": cases}
    return json.loads(json.dumps(entry, skipkeys=True, default=repr))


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
    stand_ins = StandIns(folder.name, stands_in)
    if real != "all":
        stand_ins.install()
    modules: dict[str, dict[str, Any]] = {}
    for name, source in suite_modules(folder).items():
        modules[name] = {"source": str(source)}
        try:
            benchmarks = benchmarks_in(importlib.import_module(name))
            modules[name]["entries"] = list(map(entry_of, benchmarks))
        except (Exception, SystemExit):
            modules[name]["error"] = traceback.format_exc()
    found = {"modules": modules, "used": stand_ins.used, "asked": stand_ins.asked}
    with output:
        output.write(json.dumps(found))
