"""The process behind `discovery`. It imports the suite with stand-ins for the heavy libraries.

So the list is the same for every commit, and a module that fails to import against one TorchRL
still has its cases, which then fail. The worker checks each name against the real import.
"""

import importlib
import inspect
import json
import re
import sys
import traceback
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

from asv_runner._aux import update_sys_path
from asv_runner.benchmarks._base import _get_first_attr

from ..worker.benchmarks import benchmarks_in, combinations, suite_modules
from .cases import UNREADABLE

BENCHMARK_LINE = re.compile(
    r"^class (?P<cls>\w+)|^(?P<indent>[ \t]*)def (?P<name>(?:time|timeraw|track|mem|peakmem)_\w+)",
    re.MULTILINE,
)


class StandIn(MagicMock):
    def __mro_entries__(self, bases: tuple[type, ...]) -> tuple[type, ...]:
        return ()


class StandIns:
    """Supplies any library that the suite imports but numpy, and Python's and asv's own."""

    def __init__(self, suite: str) -> None:
        self.real = {suite, "asv_runner", "numpy", *sys.stdlib_module_names}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        importer = sys._getframe(1)
        while importer.f_back and importer.f_code.co_filename.startswith("<frozen importlib"):
            importer = importer.f_back
        # The standard library probes for optional modules, and must learn the truth.
        probing = (
            importer.f_globals.get("__name__", "").partition(".")[0] in sys.stdlib_module_names
        )
        if probing or name.partition(".")[0] in self.real:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> Any:
        return StandIn(name=spec.name, __name__=spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def cases_in(module: ModuleType) -> Iterator[dict[str, Any]]:
    for benchmark in benchmarks_in(module):
        record = {
            key: value
            for key, value in vars(benchmark).items()
            if isinstance(value, str | int | float | list | dict) and not key.startswith("_")
        }
        record |= direction_of(benchmark)
        owner = getattr(benchmark.func, "__self__", None)
        text = inspect.getdoc(benchmark.func) or (owner and type(owner).__doc__) or ""
        for index, (name, values) in enumerate(combinations(benchmark)):
            about = owner.about(*values)._asdict() if owner and hasattr(owner, "about") else {}
            yield {
                "name": name,
                "module": module.__name__,
                "benchmark": record,
                "index": index,
                "description": " ".join(text.split("\n\n")[0].split()),
                **about,
            }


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


def failed_cases(module: str, source: Path, error: str) -> Iterator[dict[str, Any]]:
    """The benchmarks that a module's text names, or else one case that stands for the module."""
    prefix = module.split(".")[1:]
    owner = ""
    names = []
    for line in BENCHMARK_LINE.finditer(source.read_text(errors="replace")):
        owner = line["cls"] or owner
        if line["name"]:
            names.append(".".join([*prefix, *([owner] if line["indent"] else []), line["name"]]))
    for name in names or [".".join([*prefix, "time_import"])]:
        record = {
            "name": name,
            "code": "",
            "params": [],
            "param_names": [],
            "version": UNREADABLE,
        }
        yield {
            "name": name,
            "module": module,
            "benchmark": record | {"type": "time", "unit": "seconds"},
            "index": 0,
            "description": "Its module fails to import.",
            "error": error,
        }


def main(folder: Path, output: Path) -> None:
    update_sys_path(str(folder))
    sys.meta_path.insert(1, StandIns(folder.name))
    rows = []
    for module, source in suite_modules(folder).items():
        try:
            rows += list(cases_in(importlib.import_module(module)))
        except (Exception, SystemExit):
            rows += failed_cases(module, source, traceback.format_exc())
    output.write_text(json.dumps(rows, skipkeys=True, default=repr))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
