"""Divides a run's cases among machines. Every machine works out the same division by itself."""

import json
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..suite.cases import Case, Suite
from ..support.atomic import replace_text
from ..support.errors import Error

DURATIONS = "durations.json"
# For a case whose set has no recorded duration.
CASE_SECONDS = 45


def expected(cases: Sequence[Case], recorded: Mapping[str, float]) -> dict[Case, float]:
    """The seconds that comparing each case takes. One without a record is like its kind."""
    by_kind = defaultdict(list)
    for case in cases:
        if case.name in recorded:
            by_kind[case.set, case.multiprocess].append(recorded[case.name])
    usual = {kind: statistics.median(known) for kind, known in by_kind.items()}
    guesses = {case: usual.get((case.set, case.multiprocess), CASE_SECONDS) for case in cases}
    return {case: recorded.get(case.name, guesses[case]) for case in cases}


def divide(cases: Sequence[Case], recorded: Mapping[str, float], shards: int) -> list[list[Case]]:
    """The longest case first, each to the shard with least to do. Shards keep the suite's order."""
    seconds = expected(cases, recorded)
    loads, home = [(0.0, 0)] * shards, {}
    for case in sorted(cases, key=lambda case: (-seconds[case], case.name)):
        shard = home[case] = loads.index(min(loads))
        loads[shard] = loads[shard][0] + seconds[case], loads[shard][1] + 1
    return [[case for case in cases if home[case] == shard] for shard in range(shards)]


def divide_suite(
    cases: Sequence[Case], recorded: Mapping[str, float], shards: int
) -> list[list[Case]]:
    """Before a change has chosen among them. It chooses core cases most, so those go apart."""
    groups = [[case for case in cases if (case.set == "core") == core] for core in (True, False)]
    parts = zip(*(divide(group, recorded, shards) for group in groups), strict=True)
    return [core + others for core, others in parts]


def durations(suite: Suite) -> dict[str, float]:
    """The seconds that comparing each case usually takes."""
    path = suite.folder / DURATIONS
    try:
        recorded = json.loads(path.read_bytes())
        if not all(0 <= seconds < math.inf for seconds in recorded.values()):
            raise ValueError("a duration is negative or not finite")
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError) as error:
        raise Error(
            f"{path} must map case names to seconds: {error}. Correct or delete it."
        ) from None
    return recorded


def record(suite: Suite, measured: Iterable[tuple[str, float]]) -> tuple[Path, int]:
    """Keep the mean time of each measured case. Returns the file, and how many cases it took."""
    names, seen = {case.name for case in suite.cases}, defaultdict(list)
    for name, seconds in measured:
        if name in names:
            seen[name].append(seconds)
    if not seen:
        raise Error("These reports measured no case of the suite. Give one of `asv continuous`.")
    recorded = {name: seconds for name, seconds in durations(suite).items() if name in names}
    recorded |= {name: round(statistics.fmean(times), 1) for name, times in seen.items()}
    path = suite.folder / DURATIONS
    replace_text(path, json.dumps(recorded, indent=1, sort_keys=True) + "\n")
    return path, len(seen)
