"""The measured repository's own tests, under real pytest. A test waits while its call is timed."""

import contextlib
import functools
import inspect
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import pytest
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import _get_benchmark
from pytest_benchmark.fixture import BenchmarkFixture
from pytest_benchmark.timers import default_timer

from ..errors import ABSENT, UnusableError
from ..protocol import Open, Ready, TestSpec
from ..quick_spawn import WorkerForkServer
from .base import is_older_than
from .benchmark import Benchmark

OPTIONS = ("-p", "no:cacheprovider", "-o", "addopts=", "--capture=no", "-q", "--tb=short")
LONGEST_LABEL = 60
ASYNC = "it is async, so only making its coroutine would be timed. Call asyncio.run in a plain test"

# Has one of asv's benchmarks timed, and returns what a call took in each slice.
Host = Callable[[Any], Sequence[float]]


class FailedTestError(Exception):
    pass


def collect(root: str, selectors: Sequence[str]) -> dict[str, dict[str, str]]:
    """Each test's parameters, by its name."""
    session = _Session(lambda: None, lambda _: [])
    session.run(root, selectors, "--collect-only")
    return session.collected


class Test(Benchmark):
    """Its fixtures, and its body up to the end of the first call, count as its `setup`."""

    calls_in_setup = True

    def __init__(self, spec: TestSpec, request: Open) -> None:
        super().__init__(request)
        self._spec = spec
        if request.may_fork:
            self.forkserver = WorkerForkServer(share_imports=False)

    def host(self, serve: Callable[[Ready], None]) -> None:
        setting_up = contextlib.ExitStack()

        def begin() -> None:
            self.level_heap(timed=True)
            setting_up.enter_context(self.setting_up())

        def host_call(benchmark: Any) -> list[float]:
            setting_up.close()
            self.adopt(benchmark, 0)
            self.run_setups()
            serve(self.ready())
            self.tear_down()
            return self.call_seconds

        session = _Session(begin, host_call)
        try:
            with setting_up:
                setting_up.enter_context(self.forking_workers())
                session.run(self._spec.root, [self._spec.node])
        except FailedTestError as failure:
            older = is_older_than(self._spec.commit)
            if older and not session.hosted and ABSENT.match(str(failure)):
                raise SkipNotImplemented(f"API absent: {failure}") from None
            raise UnusableError(str(failure).splitlines()[0]) from None
        if session.skipped and not session.hosted:
            raise SkipNotImplemented(session.skipped)
        if session.skipped or not session.hosted:
            raise UnusableError(session.skipped or "the test ends without a call that can be timed")


def forget_our_suite() -> None:
    """It has the name of upstream's."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "benchmarks"]:
        del sys.modules[name]


def skip_reason(report: Any) -> str:
    return str(report.longrepr[2]) if isinstance(report.longrepr, tuple) else "it is xfail"


def failure_in(report: Any) -> str:
    marked = re.findall(r"^E +(\S.*)", report.longreprtext, re.MULTILINE)
    errors = [line for line in marked if re.match(r"[\w.]+(Error|Exception)\b", line)]
    return str((errors[-1:] or marked or [report.longreprtext or "it fails"])[0])


def _parameters(item: Any) -> dict[str, str]:
    """Each value as the test's name has it, where the marks give it an id of its own."""
    if not (call := getattr(item, "callspec", None)):
        return {}
    if len(call._idlist) == len(call.params):
        return dict(zip(call.params, map(str, call._idlist), strict=True))
    return {
        name: _label(value, f"{name}{call.indices[name]}") for name, value in call.params.items()
    }


def _label(value: object, otherwise: str) -> str:
    """The same in every process."""
    text = getattr(value, "__name__", None) or str(value)
    return text if len(text) <= LONGEST_LABEL and " at 0x" not in text else otherwise


class _Session:
    """A pytest plugin."""

    def __init__(self, begin: Callable[[], None], host: Host) -> None:
        """`begin` is called before the test's fixtures."""
        self._begin = begin
        self.collected: dict[str, dict[str, str]] = {}
        self.hosted = False
        self.skipped = ""
        self._host = host
        self._failure = ""

    def run(self, root: str, selectors: Sequence[str], *options: str) -> None:
        forget_our_suite()
        BenchmarkFixture.__call__ = lambda fixture, /, function_to_benchmark, *args, **kwargs: (
            self._pedantic(fixture, function_to_benchmark, args, kwargs)
        )
        BenchmarkFixture.pedantic = lambda *args, **kwargs: self._pedantic(*args, **kwargs)
        paths = [f"{root}/{selector}" for selector in selectors]
        status = pytest.main([*OPTIONS, *options, f"--rootdir={root}", *paths], [self])
        if self._failure or (status and not self.skipped):
            absent = status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED)
            fallback = "no test has that name, or a conftest.py fails" if absent else repr(status)
            raise FailedTestError(self._failure or fallback)

    def pytest_collection_finish(self, session: Any) -> None:
        self.collected = {item.nodeid: _parameters(item) for item in session.items}

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.skipped:
            self.skipped = self.skipped or skip_reason(report)
        elif report.failed and not self._failure:
            self._failure = failure_in(report)

    pytest_collectreport = pytest_runtest_logreport

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._begin()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: Any) -> None:
        """Without the fixture, the test's body is the call, also in a TestCase."""
        test = item.obj
        if inspect.iscoroutinefunction(test) or inspect.isasyncgenfunction(test):
            raise FailedTestError(ASYNC)
        if "benchmark" in item.fixturenames:
            return

        @functools.wraps(test)
        def timed(*args: Any, **kwargs: Any) -> None:
            self._pedantic(None, test, args, kwargs)

        item.obj = timed

    def _pedantic(
        self,
        fixture: Any,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        *_: object,
        **__: object,
    ) -> Any:
        """Pairs decide how many calls there are, so its rounds and iterations do not apply."""
        fresh = bool(setup or teardown)
        own_timer = fixture._timer if fixture and fixture._timer is not default_timer else None

        class Call:
            number = int(fresh)
            # None leaves asv's wall clock.
            timer = staticmethod(own_timer) if own_timer else None

            def setup(self) -> None:
                self.arguments = (setup and setup()) or (args, kwargs or {})
                self.call = functools.partial(target, *self.arguments[0], **self.arguments[1])

            def teardown(self) -> None:
                if teardown:
                    teardown(*self.arguments[0], **self.arguments[1])

            def time_test(self) -> Any:
                return self.call()

        if fixture:
            fixture._mode = "benchmark(...)"  # or it warns that it was not used
        first = Call()
        first.setup()
        started = time.perf_counter()
        result = first.time_test()
        seconds: Sequence[float] = [time.perf_counter() - started]
        first.teardown()
        if inspect.iscoroutine(result):
            result.close()
            raise FailedTestError(ASYNC)
        if not self.hosted:
            self.hosted = True
            module = ModuleType("pytest.test")
            seconds = (
                self._host(_get_benchmark("time_test", module, Call, Call.time_test)) or seconds
            )
        if fixture:
            stats = fixture._make_stats(1)
            for each in seconds:
                stats.update(each)
        return result
