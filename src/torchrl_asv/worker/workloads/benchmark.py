"""One of asv's benchmarks, called in this process. The suite's cases and tests build on it."""

import contextlib
import cProfile
import dataclasses
import functools
import gc
import itertools
import math
import multiprocessing
import numbers
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

from asv_runner.benchmarks._base import _get_first_attr
from asv_runner.benchmarks._maxrss import get_maxrss
from asv_runner.benchmarks.time import TimeBenchmark, wall_timer
from asv_runner.benchmarks.timeraw import TimerawBenchmark

from .. import devices, dynamo, heap, leftovers, probes, profiling, results, speculation, tracing
from ..errors import UnusableError
from ..meter import Meter, core_waits
from ..origins import origins, package_folders
from ..protocol import (
    Costs,
    Digest,
    Open,
    PerCall,
    Ready,
    Slice,
    Summarize,
    Summary,
    Timing,
    Traced,
    Wait,
)
from ..quick_spawn import WorkerForkServer
from ..seeds import seed_all
from ..system import SYSTEM
from ..waits import waits_of
from ..witnesses import WITNESSES
from .base import Workload


class Benchmark(Workload):
    # asv_runner's object, with its parameters chosen.
    benchmark: Any
    # Only a case that times a loop has one.
    timing: Timing | None = None
    forkserver: WorkerForkServer | None = None
    # Whether its first call is made, and measured, while it sets up.
    calls_in_setup = False

    def __init__(self, request: Open) -> None:
        super().__init__(request)
        self.meter = Meter()
        # What a call took in each timed slice.
        self.call_seconds: list[float] = []
        self._used = False
        self._concurrent = False
        self._counted_calls = 0
        self._profiler = cProfile.Profile(builtins=False)
        if request.profiled == "bytes":  # its clock is the most memory that this process has held
            self._profiler = cProfile.Profile(get_maxrss, 1.0, builtins=False)
        _establish(request)
        self._tracer: tracing.Tracer | None = None
        if request.records or request.probes or "seeded" in request.conditions:
            seed_all()
        if request.records:
            suite = sys.modules.get(request.spec.module.partition(".")[0])
            own = [os.path.dirname(suite.__file__)] if suite and suite.__file__ else []
            self._tracer = tracing.Tracer(request.records, *package_folders(), *own)
            self._tracer.start()

    def adopt(self, benchmark: Any, index: int) -> None:
        """With that combination of its parameters, and the attributes that the user typed."""
        benchmark.set_param_idx(index)
        benchmark._attr_sources.insert(0, type("Overrides", (), self.request.attributes))
        self.benchmark = benchmark

    def level_heap(self, timed: bool) -> None:
        # Holes in the heap would also take in allocations that `memory` is to see.
        if (timed or "full heap" in self.request.conditions) and SYSTEM.linux:
            heap.seal()

    @contextlib.contextmanager
    def setting_up(self) -> Iterator[None]:
        """For the work that the measure `setup` is of."""
        with self.meter.setup.running():
            if self.request.profiled == "setup":
                profiling.enable(self._profiler)
            try:
                yield
            finally:
                self._profiler.disable()

    def forking_workers(self) -> contextlib.AbstractContextManager[None]:
        return self.forkserver.serving() if self.forkserver else contextlib.nullcontext()

    def run_setups(self) -> None:
        # asv_runner's `do_setup` would take any NotImplementedError for a skip.
        with self.forking_workers():
            for setup in self.benchmark._setups:
                setup(*self.benchmark._build_params())
        devices.synchronize(devices.in_use())

    def set_up_anew(self) -> None:
        self.benchmark.do_teardown()
        self.run_setups()

    def ready(self) -> Ready:
        gc.collect()
        self._concurrent = _concurrent()
        self.meter.after_setup(self._concurrent)
        if not isinstance(self.benchmark, TimeBenchmark):
            return Ready(origins(), self._concurrent)
        self.timing = _timing(self.benchmark)
        return Ready(origins(), self._concurrent, self.timing, _per_call(self.benchmark))

    def call(self) -> Callable[[], object]:
        """The benchmark with its arguments. Unless it loops freely, each sample has a new state."""
        if self._used and not (self.timing and self.timing.number == 0):
            self.set_up_anew()
        self._used = True
        return functools.partial(self.benchmark.func, *self.benchmark._build_params())

    def time(self, calls: int) -> Slice:
        self.call()
        arguments = self.benchmark._build_params()
        if isinstance(self.benchmark, TimerawBenchmark):
            return Slice(self.benchmark._get_timer(*arguments).timeit(calls))
        function, timer = self.benchmark.func, self.benchmark.timer
        devices.synchronize(gpus := devices.in_use())
        outer_start, waits, cpu = perf_counter(), core_waits(), time.process_time()
        started = timer()
        for _ in itertools.repeat(None, calls):
            function(*arguments)
        devices.synchronize(gpus)
        seconds = float(timer() - started)
        cpu, waits = time.process_time() - cpu, core_waits() - waits
        # A wait that fell between the two clocks is no part of the slice.
        waits -= perf_counter() - outer_start - seconds
        if (now_in_use := devices.in_use()) != gpus:
            devices.synchronize(now_in_use)
            seconds = float(timer() - started)
        self.meter.add_slice(calls, cpu)
        self.call_seconds.append(seconds / calls)
        # A wait for its own threads and workers is its own cost.
        alone = timer is wall_timer and not (gpus or self._concurrent or _concurrent())
        return Slice(seconds, max(0, waits) if alone else 0)

    def value(self) -> float:
        result = self.benchmark.do_run()
        devices.synchronize(devices.in_use())
        if self.benchmark.type == "peakmemory":
            result = self.meter.after_peakmem(result)
        try:
            return float(result)
        except (TypeError, ValueError):
            raise UnusableError(f"It returned {result!r}, which is not a number.") from None

    def costs(self) -> Costs:
        if "no compiler" in self.request.conditions:
            return dynamo.counts()
        # A benchmark with a timer of its own leaves some of its work out on purpose.
        wall_time = has_wall_timer(self.benchmark)
        found = self.meter.read(_concurrent(), with_cpu=wall_time)
        if self.call_seconds and wall_time and not self.calls_in_setup:
            found.first_call = self.call_seconds[0]
        return found

    def look(self, calls: int) -> Costs:
        if not self.call_seconds:  # it times code in another process
            return Costs()
        return leftovers.look(self.call(), calls)

    def results(self) -> dict[str, Digest]:
        call = self._any_call()
        seed_all()
        return results.digests(call)

    def count(self, calls: int) -> None:
        self._counted_calls += calls
        self._count(self.call(), calls)

    def _count(self, call: Callable[[], object], calls: int) -> None:
        profiling.enable(self._profiler)
        try:
            for _ in itertools.repeat(None, calls):
                call()
        finally:
            self._profiler.disable()

    def summarize(self, request: Summarize) -> Summary:
        if request.file:
            self._profiler.dump_stats(request.file)
        summary = profiling.summarize(self._profiler, self._counted_calls)
        if not request.with_operations:
            return summary
        return dataclasses.replace(summary, operations=self.tensor_operations())

    def tensor_operations(self) -> dict[str, int] | None:
        return profiling.tensor_operations(self.call())

    def sample(self, calls: int) -> None:
        profiling.sampled(self._any_call(), calls)

    def trace(self, calls: int) -> Traced:
        call = self._any_call()
        if not (tracer := self._tracer):
            profiling.sampled(call, calls)
            return Traced()
        Path(tracer.folder, tracing.BEGUN).touch()
        self._profiler.clear()
        tracer.begin_timed()
        try:
            self._count(call, calls)
        finally:
            sys.settrace(None)
        return Traced(profiling.shares(self._profiler, tracer.packages), _modules())

    def count_work(self, calls: int) -> dict[str, int]:
        thread = sys.modules[probes.MODULE].thread
        work = profiling.function_calls(self._any_call(), calls, skipped=lambda: thread.depth)
        if not (self.request.compiles or self._concurrent):
            call = self._any_call()
            work |= (
                profiling.tensor_operations(call, with_shapes=True, skipped=lambda: thread.depth)
                or {}
            )
        return work

    def find_waits(self) -> list[Wait] | None:
        return waits_of(self._any_call())

    def tear_down(self) -> None:
        if self._tracer:
            self._tracer.begin_timed()  # a measure is of its time
        self.benchmark.do_teardown()

    def _any_call(self) -> Callable[[], object]:
        """Also of a benchmark whose code is a text for another Python."""
        if isinstance(self.benchmark, TimerawBenchmark):
            return functools.partial(self.time, 1)
        return self.call()


def _modules() -> list[str]:
    """Those of the measured packages that are imported."""
    modules = (each for each in list(sys.modules.values()) if type(each) is type(sys))
    files, folders = (vars(each).get("__file__") for each in modules), package_folders()
    return [name for file in files if file and (name := tracing.name_of(file, "<module>", folders))]


def has_wall_timer(benchmark: Any) -> bool:
    return getattr(benchmark, "timer", None) is wall_timer


def _establish(request: Open) -> None:
    """The conditions under which this process is to run."""
    if request.compiles:
        WITNESSES.restore_functions()
        if request.records or request.probes:  # compiled code runs no Python that we could see
            os.environ["TORCHDYNAMO_DISABLE"] = "1"
    if "no compiler" in request.conditions:
        dynamo.without_compiler()
    elif SYSTEM.linux:
        speculation.disable_store_bypass()
    if "full heap" in request.conditions:
        gc.unfreeze()
        gc.collect()  # which copies the forked pages, before anything is timed
    WITNESSES.tell_threads = "users' threads" in request.conditions


def _concurrent() -> bool:
    """Whether threads or processes work beside this one."""
    return threading.active_count() > 1 or bool(multiprocessing.active_children())


def _timing(benchmark: Any) -> Timing:
    """Its `setup` may have set any of it."""
    benchmark._load_vars()
    cycles = (getattr(source, "cycle", None) for source in benchmark._attr_sources)
    return Timing(
        benchmark.number,
        benchmark.repeat,
        benchmark.sample_time,
        benchmark.warmup_time,
        cycle=next((cycle for cycle in cycles if isinstance(cycle, int)), 1),
        suspendable=(
            has_wall_timer(benchmark)
            and benchmark.number == 0
            and os.environ.get("TORCHRL_ASV_DEVICE") != "cuda"
            and SYSTEM.linux  # elsewhere, a process that sleeps looks like one that runs
        ),
    )


def _per_call(benchmark: Any) -> PerCall | None:
    match stated := _get_first_attr(benchmark._attr_sources, "per_call", None):
        case None:
            return None
        case (numbers.Real() as amount, str(what)) if 0 < float(amount) < math.inf and what:
            return PerCall(float(amount), what)
    raise UnusableError(f'per_call is {stated!r}. Make it a number and a word: (1000, "frames").')
