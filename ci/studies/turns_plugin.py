"""The pytest plugin of upstream_turns.py. It times in place of the `benchmark` fixture."""

import ast
import importlib
import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

SECONDS = 1.5
ROWS = Path("turns.md").absolute()


def timed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    started = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - started


def compare(upstream_id: str, theirs: Callable[[], float]) -> None:
    family, _, text = json.loads(os.environ["OURS"])[upstream_id].partition("(")
    module, owner, method = family.split(".")
    values = ast.literal_eval(f"({text[:-1]},)") if text else ()
    case = getattr(importlib.import_module(f"ours.{module}"), owner)()
    teardown = getattr(case, "teardown", lambda *_: None)
    case.setup(*values)
    ratios, until = [], time.perf_counter() + SECONDS
    while time.perf_counter() < until:
        old = theirs()
        if getattr(case, "number", 0) == 1:
            teardown(*values)
            case.setup(*values)
        ratios.append(timed(getattr(case, method), *values) / old)
    teardown(*values)
    with ROWS.open("a") as file:
        print(f"| `{upstream_id}` | {statistics.median(ratios):.2f} |", file=file)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: Any) -> None:
    def plain(_: Any, function: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        compare(item.name, lambda: timed(function, *args, **kwargs))

    def pedantic(_: Any, function: Callable[..., Any], **options: Any) -> None:
        def theirs() -> float:
            fresh = options.get("setup", lambda: None)()
            args, kwargs = fresh or (options.get("args", ()), options.get("kwargs", {}))
            return timed(function, *args, **kwargs)

        compare(item.name, theirs)

    fixture: Any = type(item.funcargs["benchmark"])
    fixture.__call__, fixture.pedantic = plain, pedantic
