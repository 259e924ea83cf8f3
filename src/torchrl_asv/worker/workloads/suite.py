"""A case of the suite or of a scratch file."""

import dataclasses
import importlib
import inspect
import pickle
import resource
import traceback
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.benchmarks.time import TimeBenchmark

from .. import devices, repeating, tensors
from ..benchmarks import benchmarks_in, combinations
from ..errors import UnusableError
from ..lifetime import Lifetime
from ..meter import Stopwatch
from ..protocol import Costs, Measure, Open, Ready, Size, Slice, SuiteSpec, Traced
from ..quick_spawn import WorkerForkServer
from ..system import SYSTEM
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
        if self.request.scale > 1:
            self._enlarge()
        conditions, life = self.request.conditions, None
        if "leftovers counted" in conditions or "leftovers followed" in conditions:
            life = Lifetime(self._instance, closely="leftovers followed" in conditions)
        self.level_heap(isinstance(benchmark, TimeBenchmark))
        with self.setting_up():
            self.run_setups()
        ready = self.ready()
        if life:
            life.after_setup()
        serve(ready)
        if life:
            life.before_teardown(ready.concurrent)
        self._close()
        if life:
            self.at_end.add(life.after_teardown(self._live_again))

    def _close(self) -> None:
        stopwatch = Stopwatch()
        with stopwatch.running():
            self.tear_down()
        if self.benchmark._teardowns:
            self.at_end.values[Measure.TEARDOWN] = stopwatch.seconds

    def _live_again(self) -> None:
        self.run_setups()
        self.benchmark.func(*self.benchmark._build_params())
        self.benchmark.do_teardown()

    @property
    def _instance(self) -> Any:
        return getattr(self.benchmark.func, "__self__", None)

    def _size(self) -> Size | None:
        """Any other attribute of that name is the benchmark's own affair."""
        match getattr(self._instance, "size", None):
            case (int(amount), str(what)) if amount > 0:
                return Size(amount, what)
        return None

    def _enlarge(self) -> None:
        if not (size := self._size()):
            raise SkipNotImplemented('it has no size, such as `size = (40, "frames")`')
        self._instance.size = size.amount * self.request.scale, size.what
        if SYSTEM.linux and not devices.cuda():
            limit = psutil.Process().memory_info().data + self.request.most_bytes
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))

    def costs(self) -> Costs:
        return dataclasses.replace(super().costs(), size=self._stated_size())

    def trace(self, calls: int) -> Traced:
        return dataclasses.replace(super().trace(calls), size=self._stated_size())

    def _stated_size(self) -> Size | None:
        return size if (size := self._size()) and size.what else None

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
