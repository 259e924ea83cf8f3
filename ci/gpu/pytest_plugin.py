"""Runs the checks of work in tests/real on a device, and keeps each result as it comes."""

from collections.abc import Generator
from pathlib import Path
from typing import cast

import pytest

from torchrl_asv.support.budget import Budget, OutOfTime

from .results import Result, Results

MOST_LETTERS = 300


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--results", type=Path)
    parser.addoption("--case-seconds", type=float)
    parser.addoption("--case", action="append")


@pytest.fixture(scope="session")
def real_state() -> None:
    """In place of the one that installs the pinned environment."""


def _case(item: pytest.Item) -> str:
    return str(cast(pytest.Function, item).callspec.params["name"])


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    by_case = {_case(item): item for item in items}
    items[:] = [by_case[name] for name in config.getoption("--case")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """One case that hangs must not use up the part's time."""
    seconds = item.config.getoption("--case-seconds")
    try:
        with Budget(seconds).enforced():
            return (yield)
    except OutOfTime:
        pytest.fail(f"it did not end in {seconds:.0f} s", pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.when == "call" or (call.when == "setup" and call.excinfo):
        cause = str(call.excinfo.value).partition("\n")[0][:MOST_LETTERS] if call.excinfo else ""
        result = Result("FAILED" if report.outcome == "failed" else report.outcome, cause)
        Results(item.config.getoption("--results")).keep(_case(item), result)
        # At once, since the part may be stopped before pytest's summary.
        print(f"\n{result.outcome} in {call.duration:.0f} s: {_case(item)}", flush=True)
        print(report.longreprtext if report.failed else cause, flush=True)
    return report
