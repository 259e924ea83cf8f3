"""The requests that run a case under a profiler."""

import abc
import contextlib
import cProfile
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from asv_runner.benchmarks._maxrss import get_maxrss
from asv_runner.benchmarks.time import TimeBenchmark
from asv_runner.benchmarks.timeraw import TimerawBenchmark

from . import profiling, ptracer, tracing
from .origins import origins

# While tracing, a shorter call is repeated: this often or for this long, and for a whole cycle.
TRACED_CALLS = 20
TRACED_SECONDS = 0.1
MOST_TRACED_SECONDS = 2


def sampled(call: Callable[[], object], calls: int) -> None:
    """The driver counts the stack samples that hold this function, and no others."""
    for _ in itertools.repeat(None, calls):
        call()


class Profiled(abc.ABC):
    benchmark: Any
    tracer: tracing.Tracer
    cycle: int

    def __init__(self) -> None:
        self.profiler = cProfile.Profile(builtins=False)
        self.profiled_calls = 0
        self._profiles_setup = False

    @abc.abstractmethod
    def time(self, calls: int) -> dict[str, float]: ...

    @abc.abstractmethod
    def _call(self) -> Callable[[], object]:
        """The benchmark with its arguments, on fresh state if it asks for that."""

    def admit_profiler(self, driver: int) -> None:
        ptracer.allow(driver)

    def sample_calls(self, calls: int) -> None:
        if isinstance(self.benchmark, TimerawBenchmark):
            sampled(lambda: self.time(1), calls)
        else:
            sampled(self._call(), calls)

    def profile_bytes(self) -> None:
        """From here on, the profile's clock is the most memory that this process has held."""
        self.profiler = cProfile.Profile(get_maxrss, 1.0, builtins=False)

    def profile_calls(self, calls: int) -> None:
        self.profiled_calls += calls
        call = self._call()
        profiling.enable(self.profiler)
        try:
            for _ in itertools.repeat(None, calls):
                call()
        finally:
            self.profiler.disable()

    def profile_setup(self) -> None:
        """The coming `setup` runs under cProfile. A second would lack what is done only once."""
        self._profiles_setup = True

    @contextlib.contextmanager
    def _profiling_setup(self) -> Iterator[None]:
        if self._profiles_setup:
            profiling.enable(self.profiler)
        try:
            yield
        finally:
            if self._profiles_setup:
                self.profiler.disable()

    def save_profile(self, path: str) -> None:
        self.profiler.dump_stats(path)

    def profile_summary(self, count: bool) -> dict[str, Any]:
        packages = filter(None, origins().values())
        summary = profiling.summarize(self.profiler, self.profiled_calls, packages)
        operations = profiling.tensor_operations(self._call()) if count else None
        return summary | {"operations": operations}

    def trace_calls(self) -> dict[str, Any]:
        Path(self.tracer.folder, tracing.BEGUN).touch()
        self.tracer.begin_timed()
        started = time.perf_counter()
        if isinstance(self.benchmark, TimerawBenchmark):
            self.time(1)
        else:
            self.profile_calls(1)
        if isinstance(self.benchmark, TimeBenchmark) and time.perf_counter() - started < 0.5:
            self.profiler.clear()  # a first call is unlike the others
            sys.settrace(None)
            for done in itertools.count(1):
                self.profile_calls(1)
                spent = time.perf_counter() - started
                enough = done >= TRACED_CALLS or spent > TRACED_SECONDS
                if (enough and done >= self.cycle) or spent > MOST_TRACED_SECONDS:
                    break
        sys.settrace(None)
        packages = self.tracer.packages
        files = [
            vars(m).get("__file__") for m in list(sys.modules.values()) if type(m) is type(sys)
        ]
        modules = [tracing.name_of(file, "<module>", packages[:2]) for file in files if file]
        shares = profiling.shares(self.profiler, packages)
        return {"shares": shares, "modules": list(filter(None, modules))}
