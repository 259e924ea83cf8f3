"""The time that one of the repository's tests spends in one function. A call is a whole test."""

import gc
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import _get_benchmark

from .. import profiling, reruns
from ..errors import ABSENT, UnusableError
from ..function_clock import FunctionClock
from ..protocol import WORK, Costs, InFunctionSpec, Open, Ready, Work
from ..seclusion import Seclusion
from .base import is_older_than
from .benchmark import Benchmark


class InFunction(Benchmark):
    def __init__(self, spec: InFunctionSpec, request: Open) -> None:
        super().__init__(request)
        self._spec = spec
        self._seclusion = Seclusion() if spec.secluded else None
        self._calls = 0

    def host(self, serve: Callable[[Ready], None]) -> None:
        spec, hosted = self._spec, False

        def host_test(items: Sequence[Any]) -> None:
            nonlocal hosted
            for item in (item for item in items if item.nodeid == spec.node and not hosted):
                self._prepare(item)
                hosted = True
                serve(self.ready())

        file, name = spec.node.partition("::")[0], spec.node.partition("[")[0]
        result = reruns.with_collected(spec.root, file, [name], host_test)
        if not hosted:
            self._require_passed(result, is_first=True)
            raise UnusableError("no test has that name")

    def _prepare(self, item: Any) -> None:
        function = self._spec.function
        clock = self._clock = FunctionClock([function])
        if not clock.found:
            raise SkipNotImplemented(f"API absent: no plain function is named {function}")
        if self._seclusion:
            self._seclusion.test_is_running = True
        self._require_passed(reruns.run(item), is_first=True)
        if not (calls := clock.calls[function]):
            raise UnusableError(f"the test does not call {function} in its own process")
        self._calls = calls
        gc.collect()
        gc.freeze()

        class Run:
            number = 1
            timer = staticmethod(lambda: clock.seconds[function])

            def time_test(_) -> None:
                self._require_passed(reruns.run(item), is_first=False)

        self.adopt(_get_benchmark("time_test", ModuleType("pytest.test"), Run, Run.time_test), 0)

    def _require_passed(self, result: reruns.Result, is_first: bool) -> None:
        if result.skipped and is_first:
            raise SkipNotImplemented(result.skipped)
        if is_first and ABSENT.match(result.failure) and is_older_than(self._spec.commit):
            raise SkipNotImplemented(f"API absent: {result.failure}")
        if problem := result.failure or result.skipped:
            raise UnusableError(problem if is_first else f"it cannot be repeated: {problem}")

    def costs(self) -> Costs:
        """A test's fixtures and imports are no measure of the function."""
        return Costs(signs={WORK: {Work.CALLS: self._calls}})

    def look(self, calls: int) -> Costs:
        work: dict[str, float] = {Work.CALLS: self._calls}
        work[Work.PYTHON] = sum(profiling.function_calls(self.call(), 1, self._is_outside).values())
        if (operations := self.tensor_operations()) is not None:
            work[Work.TENSORS] = sum(operations.values())
        return Costs(signs={WORK: work})

    def tensor_operations(self) -> dict[str, int] | None:
        try:
            return profiling.tensor_operations(self.call(), skipped=self._is_outside)
        except UnusableError:  # some tests fail under a dispatch mode
            return None

    def _is_outside(self) -> bool:
        return not self._clock.is_within

    def _count(self, call: Callable[[], object], calls: int) -> None:
        def profiled(_: str, inner: Callable[[], Any]) -> Any:
            profiling.enable(self._profiler)
            try:
                return inner()
            finally:
                self._profiler.disable()

        plain, self._clock.around = self._clock.around, profiled
        try:
            profiling.sampled(call, calls)
        finally:
            self._clock.around = plain
