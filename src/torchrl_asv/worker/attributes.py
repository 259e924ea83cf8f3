"""What a timed benchmark says of its calls. Its `setup` may have set any of it."""

import math
import numbers
import os
from typing import Any

from asv_runner.benchmarks._base import _get_first_attr
from asv_runner.benchmarks.time import wall_timer

from .serving import UnusableError
from .system import SYSTEM


def timing(benchmark: Any) -> dict[str, Any]:
    """The fields of the driver's `Timing`."""
    benchmark._load_vars()
    names = ("number", "repeat", "sample_time", "warmup_time")
    cycles = [source.cycle for source in benchmark._attr_sources if hasattr(source, "cycle")]
    return {name: getattr(benchmark, name) for name in names} | {
        "cycle": next((cycle for cycle in cycles if isinstance(cycle, int)), 1),
        "suspendable": (
            has_wall_timer(benchmark)
            and benchmark.number == 0
            and os.environ.get("TORCHRL_ASV_DEVICE") != "cuda"
            and SYSTEM.linux  # elsewhere, a process that sleeps looks like one that runs
        ),
    }


def has_wall_timer(benchmark: Any) -> bool:
    return getattr(benchmark, "timer", None) is wall_timer


def per_call(benchmark: Any) -> tuple[float, str] | None:
    """How many of what one call handles."""
    match stated := _get_first_attr(benchmark._attr_sources, "per_call", None):
        case None:
            return None
        case (numbers.Real() as amount, str(what)) if 0 < float(amount) < math.inf and what:
            return float(amount), what
    raise UnusableError(f'per_call is {stated!r}. Make it a number and a word: (1000, "frames").')
