"""Which way is worse for a benchmark's value."""

import re
from collections.abc import Mapping
from typing import Any

_TIME = r"(s|secs?|seconds?|ms|min|minutes?|h|hours?)"
RATE = re.compile(rf"(/|(\b|_)per)[ _-]*{_TIME}\b|(\b|_)[fqs]ps(\b|_)|hz\b", re.IGNORECASE)
# A time or a size, in all or for each of something: `ms`, `s/step`, `peak_MB`.
COST = re.compile(
    rf"(.*[ _-])?({_TIME}|[nuμµ]s|bytes|[kmg]i?b)((/|[ _]per[ _])[a-z]+)?", re.IGNORECASE
)


def higher_is_better(benchmark: Mapping[str, Any]) -> bool:
    """What asv's record of the benchmark says, or else whether its unit is a rate."""
    stated = benchmark.get("higher_is_better")
    return bool(RATE.search(str(benchmark.get("unit", "")))) if stated is None else stated


def cost_ratio(ratio: float | None, higher_is_better: bool) -> float | None:
    """The ratio of two values, turned so that above 1 is worse."""
    return 1 / ratio if ratio and higher_is_better else ratio


def told_by(unit: str) -> bool | None:
    """Whether more of it is better, if the unit tells."""
    if RATE.search(unit):
        return True
    return False if COST.fullmatch(unit) else None
