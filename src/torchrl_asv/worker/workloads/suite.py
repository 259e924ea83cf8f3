"""A case of the suite or of a scratch file."""

import importlib
import inspect
import pickle
import traceback
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.benchmarks.time import TimeBenchmark

from .. import repeating, tensors
from ..benchmarks import benchmarks_in, combinations
from ..errors import UnusableError
from ..protocol import Open, Ready, Slice, SuiteSpec
from ..quick_spawn import WorkerForkServer
from .benchmark import Benchmark, has_wall_timer

CACHE_FILE = "cache.pickle"
# The kinds of function whose call returns before any of the body has run.
DEFERRED = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
# Each imported module's benchmarks, or the error that its import gave.
_MODULES: dict[str, list[Any] | str] = {}


def load(module: str) -> None:
    try:
        _MODULES[module] = list(benchmarks_in(importlib.import_module(module)))
    except (Exception, SystemExit):
        _MODULES[module] = traceback.format_exc()


class SuiteCase(Benchmark):
    def __init__(self, spec: SuiteSpec, request: Open) -> None:
        super().__init__(request)
        if request.multiprocess and request.may_fork:
            self.forkserver = WorkerForkServer(share_imports=True)
        self.adopt(*_find(spec))

    def make_cache(self) -> None:
        Path(CACHE_FILE).write_bytes(pickle.dumps(self.benchmark.do_setup_cache()))

    def host(self, serve: Callable[[Ready], None]) -> None:
        benchmark = self.benchmark
        if benchmark.setup_cache_key is not None:
            benchmark.set_cache(pickle.loads(Path(CACHE_FILE).read_bytes()))
        if tuple(benchmark._current_params) in benchmark._skip_tuples:
            raise SkipNotImplemented("the benchmark lists these parameters as skipped")
        for function in (*benchmark._setups, benchmark.func):
            if any(test(function) for test in DEFERRED):
                raise UnusableError(
                    f"{function.__name__} is async or a generator, so a call would not run its"
                    " body. Run that from a plain function, as with asyncio.run."
                )
        self.level_heap(isinstance(benchmark, TimeBenchmark))
        with self.setting_up():
            self.run_setups()
        serve(self.ready())
        self.tear_down()

    def time(self, calls: int) -> Slice:
        try:
            return super().time(calls)
        except Exception as error:
            if self.call_seconds and self._may_use_up_its_state:
                vars(error)["advice"] = [repeating.AFTER_FAILURE]
            raise

    def value(self) -> float:
        if self.benchmark.type != "memory":
            return super().value()
        held = self.call()()
        # asv's own figure, which leaves out the storage of tensors.
        objects = type(self.benchmark).run(SimpleNamespace(func=lambda: held))
        return objects + tensors.bytes_among(tensors.reachable(held))

    def check_repeatable(self) -> None:
        if self._may_use_up_its_state and has_wall_timer(self.benchmark):
            repeating.check(self.call_seconds, self.set_up_anew, self.call())

    @property
    def _may_use_up_its_state(self) -> bool:
        """asv sets up before every call. A class with `about` is written for our loop instead."""
        loops = self.timing is not None and self.timing.number == 0
        ours = any(hasattr(source, "about") for source in self.benchmark._attr_sources)
        return loops and bool(self.benchmark._setups) and not ours


def _find(spec: SuiteSpec) -> tuple[Any, int]:
    """The benchmark, and the index of the case's combination of parameters."""
    benchmarks = _MODULES[spec.module]
    if isinstance(benchmarks, str):
        raise UnusableError(f"{spec.module} fails to import:\n{benchmarks}")
    for benchmark in benchmarks:
        for index, (name, _) in enumerate(combinations(benchmark)):
            if name == spec.name:
                return benchmark, index
    raise UnusableError(
        f"{spec.module} has no such case once imported. Its names or `params` differ between"
        " commits. Make them plain values."
    )
