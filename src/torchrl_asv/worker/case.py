"""One case in its own process. It does what the driver asks, and leaves the policy to it."""

import contextlib
import functools
import gc
import inspect
import itertools
import multiprocessing
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv_runner.benchmarks.time import TimeBenchmark
from asv_runner.benchmarks.timeraw import TimerawBenchmark

from . import attributes, devices, dynamo, heap, leftovers, paths, speculation, tracing
from .benchmarks import combinations
from .channel import Channel
from .forkserver import WorkerForkServer
from .meter import Meter
from .origins import origins
from .profiled import Profiled
from .scripts import Script
from .serving import UnusableError, answer
from .system import SYSTEM
from .witnesses import WITNESSES

CACHE_FILE = "cache.pickle"

# The kinds of function whose call returns before any of the body has run.
DEFERRED = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)

# Each module's benchmarks, or the error that its import gave.
Modules = dict[str, list[Any] | str]


def _concurrent() -> bool:
    """Whether threads or processes work beside this one."""
    return threading.active_count() > 1 or bool(multiprocessing.active_children())


def serve(
    channel: Channel, modules: Modules, load: Callable[[list[str]], Modules] | None = None
) -> None:
    """`load` imports modules, where the server has not."""
    os.register_at_fork(after_in_child=channel.close)  # so that our death closes it
    answer(channel, Case(modules, channel, load))


# CPython keeps frames in blocks of 16 kB, and maps and unmaps one on each call that crosses an end.
# At an unlucky depth that doubles a case's time. This frame opens a block with room for all others.
serve.__code__ = serve.__code__.replace(co_stacksize=2**16)


class Case(Profiled):
    def __init__(
        self, modules: Modules, channel: Channel, load: Callable[[list[str]], Modules] | None
    ) -> None:
        super().__init__()
        self.modules = modules
        self.channel = channel
        self._load = load
        # For a test: its `root`, its `node`, and whether this Build is `older` than it.
        self.test: dict[str, Any] | None = None
        self.benchmark: Any = None
        self.package = ""
        self.forkserver: WorkerForkServer | None = None
        self.used = False
        # What a call took in each timed slice.
        self.call_seconds: list[float] = []
        self.cycle = 1

    def load(self, module: str) -> None:
        assert self._load
        self.modules = self._load([module])

    def prove(self, code: str) -> None:
        exec(code, {})

    def choose(
        self,
        module: str,
        name: str,
        folder: str,
        overrides: dict[str, Any],
        cpus: list[int] | None,
        fork_workers: bool,
        records: str | None,
        eager: bool,
        test: dict[str, Any] | None,
        compiles: bool,
        conditions: list[str],
    ) -> None:
        os.chdir(folder)
        self.meter = Meter()
        self.conditions = conditions
        if compiles:
            WITNESSES.restore_functions()
        if "no compiler" in conditions:
            dynamo.without_compiler()
        if "full heap" in conditions:
            gc.unfreeze()
            gc.collect()  # which copies the forked pages, before anything is timed
        WITNESSES.tell_threads = "users' threads" in conditions
        if cpus:
            os.sched_setaffinity(0, cpus)
        if SYSTEM.linux and "no compiler" not in conditions:
            speculation.disable_store_bypass()
        self.package = module.partition(".")[0]
        if eager:  # compiled code runs no Python function that could be traced
            os.environ["TORCHDYNAMO_DISABLE"] = "1"
        if records:
            packages = [*origins().values(), getattr(sys.modules.get(self.package), "__file__", "")]
            self.tracer = tracing.Tracer(records, *map(os.path.dirname, filter(None, packages)))
            self.tracer.start()
        self.forkserver = WorkerForkServer(share_imports=not test) if fork_workers else None
        self.test = test
        self.overrides = type("Overrides", (), overrides)
        if test:
            return
        benchmarks = self.modules[module]
        if isinstance(benchmarks, str):
            raise UnusableError(f"{module} fails to import:\n{benchmarks}")
        for benchmark in benchmarks:
            for index, (known, _) in enumerate(combinations(benchmark)):
                if known == name:
                    benchmark.set_param_idx(index)
                    benchmark._attr_sources.insert(0, self.overrides)
                    self.benchmark = benchmark
                    return
        raise UnusableError(
            f"{module} has no such case once imported. Make its names and `params` plain values"
            " that do not depend on torch or TorchRL."
        )

    def choose_script(self, **facts: Any) -> None:
        """From here on, the script answers."""
        self.channel.post()
        answer(self.channel, Script(**facts))

    def make_cache(self) -> None:
        Path(CACHE_FILE).write_bytes(pickle.dumps(self.benchmark.do_setup_cache()))

    def collect(self, selectors: list[str]) -> dict[str, Any]:
        from . import pytests

        assert self.test
        return {"nodes": pytests.collect(self.test["root"], selectors)}

    def _run_test(self, test: dict[str, Any]) -> None:
        """It answers `setup` from within the test. The test's end is the answer to `teardown`."""
        from . import pytests

        untimed = contextlib.ExitStack()

        def host(benchmark: Any) -> list[float]:
            untimed.close()
            self.benchmark = benchmark
            benchmark.set_param_idx(0)
            benchmark._attr_sources.insert(0, self.overrides)
            self.channel.post(**self.setup())
            answer(self.channel, self, until="teardown")
            self.teardown()
            return self.call_seconds

        try:
            with untimed:
                untimed.enter_context(self._forking_workers())
                pytests.run(host=host, **test)
        except pytests.FailedTestError as failure:
            raise UnusableError(str(failure).splitlines()[0]) from None

    def setup(self) -> dict[str, Any]:
        if self.test and not self.benchmark:
            self._run_test(self.test)
            return {}
        benchmark = self.benchmark
        if benchmark.setup_cache_key is not None:
            benchmark.set_cache(pickle.loads(Path(CACHE_FILE).read_bytes()))
        if tuple(benchmark._current_params) in benchmark._skip_tuples:
            return {"skipped": "the benchmark lists these parameters as skipped"}
        for function in (*benchmark._setups, benchmark.func):
            if any(test(function) for test in DEFERRED):
                raise UnusableError(
                    f"{function.__name__} is async or a generator, so a call would not run its"
                    " body. Run that from a plain function, as with asyncio.run."
                )
        timed = isinstance(benchmark, TimeBenchmark)
        # Holes in the heap would also take in allocations that `memory` is to see.
        if (timed or "full heap" in self.conditions) and SYSTEM.linux:
            heap.seal()
        with self.meter.setup.running(), self._profiling_setup():
            self._run_setups()
        gc.collect()
        facts: dict[str, Any] = {"origins": origins(), "concurrent": _concurrent()}
        self.meter.after_setup(facts["concurrent"])
        if not timed:
            return facts | {"timing": None}
        timing = attributes.timing(benchmark)
        self.cycle = timing["cycle"]
        return facts | {"timing": timing, "per_call": attributes.per_call(benchmark)}

    def refresh(self) -> None:
        """With `number = 1`, no two calls share a state."""
        if self.used and getattr(self.benchmark, "number", 1) == 1:
            self.benchmark.do_teardown()
            self._run_setups()
        self.used = False

    def time(self, calls: int) -> dict[str, float]:
        self.refresh()
        self.used = True
        benchmark = self.benchmark
        arguments = benchmark._build_params()
        if isinstance(benchmark, TimerawBenchmark):
            return {"seconds": benchmark._get_timer(*arguments).timeit(calls)}
        function, timer = benchmark.func, benchmark.timer
        devices.synchronize()
        cpu_before = time.process_time()
        started = timer()
        for _ in itertools.repeat(None, calls):
            function(*arguments)
        devices.synchronize()
        seconds = timer() - started
        self.meter.add_slice(calls, time.process_time() - cpu_before)
        self.call_seconds.append(seconds / calls)
        return {"seconds": seconds}

    def costs(self) -> dict[str, Any]:
        if "no compiler" in self.conditions:
            return dynamo.counts()
        # A benchmark with a timer of its own leaves some of its work out on purpose.
        wall_time = attributes.has_wall_timer(self.benchmark)
        found = self.meter.read(_concurrent(), with_cpu=wall_time)
        return found | {
            "first_call": self.call_seconds[0] if self.call_seconds and wall_time else 0
        }

    def look(self, calls: int) -> dict[str, Any]:
        if not self.call_seconds:  # it times code in another process
            return {"values": {}, "witnesses": {}}
        return leftovers.look(self._call(), calls)

    def path(self, calls: int, functions: list[str]) -> dict[str, Any]:
        if not self.call_seconds:
            return {}
        packages = [os.path.dirname(origin) for origin in origins().values() if origin]
        return {"path": paths.follow(self._call(), calls, set(functions), packages)}

    def _call(self) -> Callable[[], object]:
        self.refresh()
        self.used = True
        return functools.partial(self.benchmark.func, *self.benchmark._build_params())

    def value(self) -> dict[str, float]:
        result = self.benchmark.do_run()
        devices.synchronize()
        if self.benchmark.type == "peakmemory":
            result = self.meter.after_peakmem(result)
        try:
            return {"value": float(result)}
        except (TypeError, ValueError):
            raise UnusableError(f"It returned {result!r}, which is not a number.") from None

    def teardown(self) -> None:
        self.benchmark.do_teardown()

    def _forking_workers(self) -> contextlib.AbstractContextManager[None]:
        return self.forkserver.serving() if self.forkserver else contextlib.nullcontext()

    def _run_setups(self) -> None:
        # asv_runner's `do_setup` would take any NotImplementedError for a skip.
        with self._forking_workers():
            for setup in self.benchmark._setups:
                setup(*self.benchmark._build_params())
        devices.synchronize()
