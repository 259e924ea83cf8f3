"""Finds out whether a call uses up what `setup` made, so that a loop would time other work."""

import cProfile
import statistics
import time
from collections.abc import Callable, Sequence

from . import profiling
from .errors import UnusableError

# A first call is unlike the later ones when it takes so many times as long, and so much more.
FACTOR, LEAST_SECONDS = 3, 5e-5
TRIES = 2
# Later calls that call so many Python functions still do their work.
BUSY_FUNCTIONS = 10
AFTER_FAILURE = "Earlier calls worked. If a call uses up what `setup` made, set `number = 1`"


def check(
    call_seconds: Sequence[float], set_up: Callable[[], None], call: Callable[[], object]
) -> None:
    """`call_seconds` are those of the slices so far. The first may be slow for a cold process."""
    if len(call_seconds) < 2:
        return
    later = statistics.median_low(call_seconds[1:])
    limit = max(FACTOR * later, later + LEAST_SECONDS)
    first = call_seconds[0]
    for _ in range(TRIES):
        if first < limit:
            return
        set_up()
        started = time.thread_time()
        call()
        first = time.thread_time() - started
    if first < limit:
        return
    set_up()
    at_first, afterwards = _functions_run(call), _functions_run(call)
    initializes_lazily = at_first - afterwards and len(afterwards) >= BUSY_FUNCTIONS
    if not initializes_lazily:
        raise UnusableError(
            f"the first call after `setup` takes {first / max(later, 1e-9):.0f} times as long as"
            " the next, so a loop would time other work. If it uses up what `setup` made, set"
            " `number = 1`. If it only warms up, call it once at the end of `setup`"
        )


def _functions_run(call: Callable[[], object]) -> set[object]:
    profile = cProfile.Profile(builtins=False)
    profiling.enable(profile)
    try:
        call()
    finally:
        profile.disable()
    return {entry.code for entry in profile.getstats()}
