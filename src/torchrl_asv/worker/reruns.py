"""Runs pytest's tests again and again, each time with fresh fixtures and equal seeds."""

import gc
import os
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from .seeds import seed_all
from .workloads.tests import OPTIONS, failure_in, forget_our_suite, skip_reason


@dataclass
class Result:
    """At most one of them says why a test has not passed."""

    skipped: str = ""
    failure: str = ""

    def note(self, report: Any) -> None:
        if report.skipped and not self.failure:
            self.skipped = self.skipped or skip_reason(report)
        elif report.failed:
            self.skipped, self.failure = "", self.failure or failure_in(report)


def with_collected(
    root: str, file: str, names: Collection[str], use: Callable[[Sequence[Any]], None]
) -> Result:
    """Call `use` with the items of those test functions, if there are any."""
    forget_our_suite()
    plugin = _Collecting(names, use)
    options = ["--assert=plain", "--benchmark-disable", f"--basetemp={os.getcwd()}/tmp"]
    status = pytest.main([*OPTIONS, *options, f"--rootdir={root}", f"{root}/{file}"], [plugin])
    if plugin.error:
        raise plugin.error
    if status == pytest.ExitCode.USAGE_ERROR:
        return Result(failure="a conftest.py fails")
    return plugin.result


def run(item: Any) -> Result:
    for name in ("_instance", "_obj"):  # so that its class is instantiated anew
        vars(item).pop(name, None)
    gc.collect()
    seed_all()
    gc.disable()  # a collection would fall into the same function at every run
    try:
        reports = runtestprotocol(item, log=False)
    finally:
        gc.enable()
    result = Result()
    for report in reports:
        result.note(report)
    sys.stdout.flush()
    return result


class _Collecting:
    """A pytest plugin."""

    def __init__(self, names: Collection[str], use: Callable[[Sequence[Any]], None]) -> None:
        self._names = names
        self._use = use
        self.result = Result()
        self.error: BaseException | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str) -> list[Any] | None:
        """A file can have thousands of parameters, which take seconds to combine."""
        node = f"{collector.nodeid}::{name}"
        wanted = any(each == node or each.startswith(f"{node}::") for each in self._names)
        return None if wanted else []

    def pytest_collectreport(self, report: Any) -> None:
        self.result.note(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        try:
            if session.items:
                self._use(session.items)
        except BaseException as error:  # pytest would only print it
            self.error = error
        return True
