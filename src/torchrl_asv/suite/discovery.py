"""Lists a suite's cases: in a moment with stand-ins for its libraries, or else on the real ones."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import msgspec

from ..support.console import warn
from ..support.errors import BuildError, Error
from ..support.processes import cause_in, clean_environ
from ..support.scratch import temporary_folder
from ..worker.protocol import SuiteSpec
from .cases import AREAS, UNREADABLE, Case, Suite
from .contents import ListedModule, Listing

LISTING_SECONDS = 120
# Every command waits for this. So it does without the collector, Python's shutdown, and Pympler,
# which asv imports for running `mem_` benchmarks and which imports numpy.
LISTING = """
import gc
gc.disable()
import os, pathlib, sys, types
sys.modules["pympler"] = sys.modules["pympler.asizeof"] = types.SimpleNamespace(asizeof=None)
# Our package, without its neighbours and under a name that no environment has.
sys.modules["_listing"] = types.ModuleType("_listing")
sys.modules["_listing"].__path__ = [sys.argv[1]]
from _listing.suite.listing import main
main(pathlib.Path(sys.argv[2]), sys.argv[3])
os._exit(0)
"""
LEFT_OUT = "left-out.json"
# The shipped suite has this file, and so has a copy of it. Its names are plain values, whatever it
# builds from its libraries. So it has the same cases on every commit, even if it fails there.
SHIPPED_MARK = "support/about.py"
BENCHMARK_LINE = re.compile(
    r"^class (?P<cls>\w+)|^(?P<indent>[ \t]*)def (?P<name>(?:time|timeraw|track|mem|peakmem)_\w+)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Python:
    program: Path
    environ: Mapping[str, str]


class Libraries(Protocol):
    def installed(self) -> Python:
        """The benchmark environment."""

    def built(self) -> Python:
        """The same with TorchRL, tensordict and pytest."""


def discover(folder: Path, libraries: Libraries | None = None) -> Suite:
    """Without `libraries`, a module fails whose cases need a real one."""
    if not (folder / "__init__.py").is_file():
        raise Error(
            f"{folder} is not a benchmark suite: it has no __init__.py. Correct `benchmark_dir` in"
            " asv.conf.json; `torchrl-asv init` writes a config that uses the installed suite."
        )
    quick = _list(folder, Python(Path(sys.executable), clean_environ()), real="none")
    modules = quick.modules
    if libraries and (quick.asked if (folder / SHIPPED_MARK).exists() else quick.used):
        for name, module in _list_really(folder, libraries).items():
            # One that fails on this commit keeps its cases, which may run on others.
            if not module.error or modules[name].error or not modules[name].benchmarks:
                modules[name] = module
    cases = (case for name, module in modules.items() for case in _cases(name, module))
    left_out = reasons_in(folder / LEFT_OUT, "upstream ids")
    return Suite(folder, tuple(cases), left_out, reasons_in(folder / AREAS, "cases", "areas"))


def _list_really(folder: Path, libraries: Libraries) -> dict[str, ListedModule]:
    """With a Build only where the environment is not enough, since that may have to compile."""
    found = _list(folder, libraries.installed(), real="installed")
    if found.used:
        try:
            found = _list(folder, libraries.built(), real="all")
        except BuildError as error:  # the command may be about that, or about other commits
            warn(f"The cases of {folder} are listed without TorchRL, since {error}")
    return found.modules


def _list(folder: Path, python: Python, real: Literal["none", "installed", "all"]) -> Listing:
    with temporary_folder() as empty:
        try:
            done = subprocess.run(
                [python.program, "-c", LISTING, Path(__file__).parents[1], folder, real],
                cwd=empty,
                env=python.environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=LISTING_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Error(f"Importing {folder} does not end. Move its work into `setup`.") from None
    if done.returncode or not done.stdout:
        cause = cause_in(done.stderr.decode(errors="replace"))
        raise Error(f"The suite in {folder} cannot be read: {cause}")
    found = json.loads(done.stdout.splitlines()[-1])  # a `.pth` file may have printed
    try:
        return msgspec.convert(found, Listing)
    except msgspec.ValidationError as error:
        raise Error(f"An `about` in {folder} gives a wrong type: {error}. Correct it.") from None


def _cases(name: str, module: ListedModule) -> Iterator[Case]:
    if module.error:
        yield from _failed_cases(name, module)
    for benchmark in module.benchmarks:
        for index, case in enumerate(benchmark.cases):
            yield Case(
                name=case.name,
                spec=SuiteSpec(name, case.name),
                benchmark=benchmark.record,
                index=index,
                description=case.description,
                set=case.set,
                upstream_ids=case.upstream_ids,
                devices=case.devices,
                multiprocess=case.multiprocess,
                compiles=case.compiles or case.set == "compiled",
                erratic=case.erratic,
                recipe=case.recipe,
                cuda_skip=case.cuda_skip,
            )


def _failed_cases(name: str, module: ListedModule) -> Iterator[Case]:
    """The benchmarks that a module's text names, or else one case that stands for the module."""
    prefix = name.split(".")[1:]
    owner = ""
    families = []
    for line in BENCHMARK_LINE.finditer(Path(module.source).read_text(errors="replace")):
        owner = line["cls"] or owner
        if line["name"]:
            families.append(".".join([*prefix, *([owner] if line["indent"] else []), line["name"]]))
    for family in families or [".".join([*prefix, "time_import"])]:
        record = {"name": family, "code": "", "params": [], "param_names": []}
        record |= {"version": UNREADABLE, "type": "time", "unit": "seconds"}
        spec = SuiteSpec(name, family)
        yield Case(family, spec, record, 0, "Its module fails to import.", error=module.error)


def reasons_in(path: Path, of: str, keys: str = "reasons") -> dict[str, list[str]]:
    try:
        reasons = json.loads(path.read_bytes())
        if not all(ids == list(map(str, ids)) for ids in reasons.values()):
            raise ValueError("a value is not a list of texts")
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError) as error:
        raise Error(
            f"{path} must map {keys} to lists of {of}: {error}. Correct or delete it."
        ) from None
    return reasons
