"""The measured repository's own tests, under real pytest. A test waits while its call is timed."""

import functools
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import pytest
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import _get_benchmark
from pytest_benchmark.fixture import BenchmarkFixture

OPTIONS = ("-p", "no:cacheprovider", "-o", "addopts=", "--capture=no", "-q", "--tb=short")
# How a test fails on a TorchRL that lacks what it uses.
ABSENT = re.compile(r"(Import|ModuleNotFound|Attribute)Error|TypeError.*unexpected keyword")


class FailedTestError(Exception):
    pass


def collect(root: str, selectors: Sequence[str]) -> list[str]:
    session = _Session(lambda _: None)
    session.run(root, selectors, "--collect-only")
    return session.collected


def run(root: str, node: str, host: Callable[[Any], None], older: bool) -> None:
    """`host` gets the call as one of asv's benchmarks. An `older` Build may lack the test's API."""
    session = _Session(host)
    try:
        session.run(root, [node])
    except FailedTestError as failure:
        if older and not session.hosted and ABSENT.match(str(failure)):
            raise SkipNotImplemented(f"API absent: {failure}") from None
        raise
    if session.skipped and not session.hosted:
        raise SkipNotImplemented(session.skipped)
    if session.skipped or not session.hosted:
        raise FailedTestError(session.skipped or "the test ends without a call that can be timed")


class _Session:
    """A pytest plugin."""

    def __init__(self, host: Callable[[Any], None]) -> None:
        self.collected: list[str] = []
        self.hosted, self.skipped = False, ""
        self._host, self._failure = host, ""

    def run(self, root: str, selectors: Sequence[str], *options: str) -> None:
        for name in [name for name in sys.modules if name.partition(".")[0] == "benchmarks"]:
            del sys.modules[name]  # our suite has the name of upstream's
        BenchmarkFixture.__call__ = lambda _, call, *a, **k: self._pedantic(call, a, k)
        BenchmarkFixture.pedantic = lambda _, *a, **k: self._pedantic(*a, **k)
        paths = [f"{root}/{selector}" for selector in selectors]
        status = pytest.main([*OPTIONS, *options, f"--rootdir={root}", *paths], [self])
        if self._failure or (status and not self.skipped):
            absent = status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED)
            fallback = "no test has that name, or a conftest.py fails" if absent else repr(status)
            raise FailedTestError(self._failure or fallback)

    def pytest_collection_finish(self, session: Any) -> None:
        self.collected = [item.nodeid for item in session.items]

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.skipped:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "it is xfail"
            self.skipped = self.skipped or reason
        elif report.failed and not self._failure:
            marked = re.findall(r"^E +(\S.*)", report.longreprtext, re.MULTILINE)
            errors = [line for line in marked if re.match(r"[\w.]+(Error|Exception)\b", line)]
            self._failure = (errors[-1:] or marked or [report.longreprtext or "it fails"])[0]

    pytest_collectreport = pytest_runtest_logreport

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
        if "benchmark" in pyfuncitem.fixturenames:
            return None
        names = pyfuncitem._fixtureinfo.argnames
        self._pedantic(pyfuncitem.obj, (), {name: pyfuncitem.funcargs[name] for name in names})
        return True

    def _pedantic(
        self,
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

        class Test:
            number = int(fresh)

            def setup(self) -> None:
                self.arguments = (setup and setup()) or (args, kwargs or {})
                self.call = functools.partial(target, *self.arguments[0], **self.arguments[1])

            def teardown(self) -> None:
                if teardown:
                    teardown(*self.arguments[0], **self.arguments[1])

            def time_test(self) -> Any:
                return self.call()

        first = Test()
        first.setup()
        result = first.time_test()
        first.teardown()
        if not self.hosted:
            self.hosted = True
            self._host(_get_benchmark("time_test", ModuleType("pytest.test"), Test, Test.time_test))
        return result
