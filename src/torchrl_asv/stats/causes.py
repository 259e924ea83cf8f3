"""From the profiles of both sides to the functions that most likely explain a change."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

# Timing noise moves every function a little. One whose code is the same is named only when its own
# time moves by this share of the case's time, and by this share of itself. The second pair is for
# one that no edited function calls and whose calls are as many.
NEAR_NOISE, FAR_NOISE = (0.01, 0.2), (0.05, 0.5)
# The functions that set the scale between two profiles: those above this share of the time.
STEADY_SHARE = 0.002


@dataclass(frozen=True)
class Suspect:
    function: str
    file: str
    line: int
    # "new", "gone", "edited" or "": how its code differs between the sides.
    code: Literal["new", "gone", "edited", ""]
    # For one call of the case.
    base_calls: float
    head_calls: float
    # The change in its own time, with what it calls outside TorchRL and tensordict, as a share of
    # the case's time on base. 0 for an edited one whose own time moved against the verdict.
    share: float
    # For a new function, the one that it spends most time in.
    around: str | None = None


@dataclass(frozen=True)
class Explanation:
    # Base and head, for one call of the case.
    python_calls: tuple[float, float]
    tensor_operations: tuple[int, int] | None
    operations: dict[str, tuple[int, int]]
    # Edited functions and their callees first.
    suspects: list[Suspect]


def explain(base: Mapping[str, Any], head: Mapping[str, Any], direction: int = 0) -> Explanation:
    """Each side is a worker's profile. A `direction` of 1 or -1 keeps changes of that sign only."""
    old, new = base["functions"], head["functions"]
    total = base["seconds"] or 1
    # The machine's speed differs between two profiles; most functions have changed by that alone.
    drifts = [
        new[key]["seconds"] / was["seconds"]
        for key, was in old.items()
        if was["seconds"] > STEADY_SHARE * total
        and key in new
        and (new[key]["code"], new[key]["calls"]) == (was["code"], was["calls"])
    ]
    drift = (statistics.median(drifts) if len(drifts) > 2 else 1) or 1
    absent = {"calls": 0, "seconds": 0}
    edited = {key for key in old.keys() & new.keys() if old[key]["code"] != new[key]["code"]}
    near = _below(edited, old) | _below(edited | (new.keys() - old.keys()), new)
    ranks = {}
    for key in old.keys() | new.keys():
        was = old.get(key, absent)
        now = new.get(key, absent)
        known = new.get(key) or old[key]
        code: Any = "edited" if key in edited else ""
        if key not in old:
            code = "new"
        elif key not in new:
            code = "gone"
        moved = now["seconds"] / drift - was["seconds"]
        recounted = not math.isclose(was["calls"], now["calls"], rel_tol=0.05)
        of_case, of_itself = NEAR_NOISE if key in near or recounted else FAR_NOISE
        own_noise = 0 if recounted else of_itself * was["seconds"]
        real = abs(moved) >= max(of_case * total, own_noise)
        if moved * direction < 0:  # it cannot explain the verdict
            if key not in edited:
                continue
            moved = 0
        if real or key in edited or ((code or recounted) and key in near):
            around = known["callee"] if code == "new" else None
            where = (known["function"], known["file"], known["line"])
            suspect = Suspect(*where, code, was["calls"], now["calls"], moved / total, around)
            ranks[suspect] = key not in near, -abs(moved), key
    suspects = sorted(ranks, key=ranks.__getitem__)
    # An edit that only calls more has no time of its own, and is still the cause.
    cause = next((s for s in suspects if s.code == "edited"), None)
    suspects.sort(key=lambda s: not (s is cause and len(edited) == 1))
    before, after = base["operations"], head["operations"]
    counted = before is not None and after is not None
    names = sorted(before.keys() | after.keys()) if counted else []
    return Explanation(
        (base["python_calls"], head["python_calls"]),
        (sum(before.values()), sum(after.values())) if counted else None,
        {name: (before.get(name, 0), after.get(name, 0)) for name in names},
        suspects,
    )


def _below(keys: set[str], functions: Mapping[str, Any]) -> set[str]:
    """With all that they call, at any depth."""
    found, pending = set(keys), list(keys)
    while pending:
        more = set(functions[pending.pop()]["callees"]) - found
        found |= more
        pending += more
    return found
