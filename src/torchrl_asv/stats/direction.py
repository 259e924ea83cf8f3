"""Which way is worse for a benchmark's value."""

import re
from collections.abc import Mapping
from typing import Any

_TIME = r"(s|secs?|seconds?|ms|min|minutes?|h|hours?)"
RATE = re.compile(rf"(/|(\b|_)per)[ _-]*{_TIME}\b|\b[fqs]ps\b|hz\b", re.IGNORECASE)


def higher_is_better(benchmark: Mapping[str, Any]) -> bool:
    """What asv's record of the benchmark says, or else whether its unit is a rate."""
    stated = benchmark.get("higher_is_better")
    return bool(RATE.search(str(benchmark.get("unit", "")))) if stated is None else stated


def cost_ratio(ratio: float | None, higher_is_better: bool) -> float | None:
    """The ratio of two values, turned so that above 1 is worse."""
    return 1 / ratio if ratio and higher_is_better else ratio
