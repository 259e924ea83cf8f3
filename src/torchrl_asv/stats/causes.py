"""From the profiles of both sides to the functions that most likely explain a change."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

# Timing noise moves every function a little. One with the same code and calls needs more to rank.
UNTOUCHED_WEIGHT = 0.25
# Below this share of the case's time, an untouched function is not worth naming.
NOTEWORTHY_SHARE = 0.01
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
    # the case's time on base.
    share: float
    # For a new function, the one that it spends most time in.
    around: str | None = None

    @property
    def touched(self) -> bool:
        return bool(self.code) or self.base_calls != self.head_calls


@dataclass(frozen=True)
class Explanation:
    # Base and head, for one call of the case.
    python_calls: tuple[float, float]
    tensor_operations: tuple[int, int] | None
    operations: dict[str, tuple[int, int]]
    suspects: list[Suspect]

    def leading(self, count: int = 3) -> list[Suspect]:
        return [s for s in self.suspects if s.touched or abs(s.share) >= NOTEWORTHY_SHARE][:count]


def explain(base: Mapping[str, Any], head: Mapping[str, Any], direction: int = 0) -> Explanation:
    """Each side is a worker's profile. A `direction` of 1 or -1 favours changes of that sign."""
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
    suspects = []
    for key in old.keys() | new.keys():
        was, now, known = old.get(key, absent), new.get(key, absent), new.get(key) or old[key]
        code: Any = "edited" if was.get("code") != now.get("code") else ""
        code = "new" if key not in old else "gone" if key not in new else code
        share = (now["seconds"] / drift - was["seconds"]) / total
        around = known["callee"] if code == "new" else None
        where = (known["function"], known["file"], known["line"])
        suspects.append(Suspect(*where, code, was["calls"], now["calls"], share, around))

    def rank(suspect: Suspect) -> tuple[float, str, str]:
        weight = 1 if suspect.touched else UNTOUCHED_WEIGHT
        weight *= UNTOUCHED_WEIGHT if suspect.share * direction < 0 else 1
        return -abs(suspect.share) * weight, suspect.file, suspect.function

    before, after = base["operations"], head["operations"]
    counted = before is not None and after is not None
    names = sorted(before.keys() | after.keys()) if counted else []
    return Explanation(
        (base["python_calls"], head["python_calls"]),
        (sum(before.values()), sum(after.values())) if counted else None,
        {name: (before.get(name, 0), after.get(name, 0)) for name in names},
        sorted(suspects, key=rank),
    )
