"""Cases: one benchmark with one combination of its parameters."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..stats.measures import PEAKMEM_SCALE, SCALES, TRACED, Measure, Scale

# The version of a benchmark whose module cannot be listed.
UNREADABLE = "unreadable"
# The set of the cases that a user brings, and the modules of those that are tests and scripts.
OWN, PYTEST, SCRIPT = "own", "pytest", "script"
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class Case:
    name: str
    module: str
    # asv's record of the benchmark, as in benchmarks.json, and the index of this combination in it.
    benchmark: dict[str, Any] = field(compare=False, repr=False)
    index: int
    description: str
    set: str = "core"
    upstream_ids: tuple[str, ...] = ()
    devices: tuple[str, ...] = ("cpu",)
    multiprocess: bool = False
    compiles: bool = False
    # The version of its own row, where its benchmark is a table of recipes.
    recipe: str = ""
    # Why it is not run on a GPU.
    cuda_skip: str = ""
    # A package or a folder of packages that it needs, beside the suite.
    paths: tuple[str, ...] = ()
    # Why its module cannot even be listed. Such a case fails.
    error: str | None = None
    # What its pairs give in place of its own value.
    measure: Measure | None = None
    # The variant that the base side runs in its place.
    baseline: "Case | None" = None

    @classmethod
    def named(cls, name: str, upstream_ids: tuple[str, ...] = ()) -> "Case":
        """One of which only the name is known, as from a stored result. Patterns can match it."""
        return cls(name, "", {"name": name.partition("(")[0]}, 0, "", upstream_ids=upstream_ids)

    def scale(self, measure: Measure) -> Scale:
        peak = measure == Measure.MEMORY and self.benchmark.get("type") == "peakmemory"
        return PEAKMEM_SCALE if peak else SCALES[measure]

    def under(self, measure: Measure) -> "Case":
        """The same work, of which a pair gives that measure."""
        scale = SCALES[measure]
        facts = {"unit": scale.unit, "higher_is_better": scale.higher_is_better}
        return replace(self, measure=measure, benchmark=self.benchmark | facts)

    def against(self, baseline: "Case") -> "Case":
        """A comparison of two variants. It needs of the machine what either of them does."""
        multiprocess = self.multiprocess or baseline.multiprocess
        compiles = self.compiles or baseline.compiles
        return replace(self, baseline=baseline, multiprocess=multiprocess, compiles=compiles)

    @property
    def sides(self) -> tuple["Case", "Case"]:
        """What base and head run."""
        return replace(self.baseline, measure=self.measure) if self.baseline else self, self

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def family(self) -> str:
        return self.benchmark["name"]

    @property
    def version(self) -> str:
        return f"{self.benchmark['version']}{self.recipe and '.'}{self.recipe}"

    @property
    def timed(self) -> bool:
        return self.benchmark["type"] == "time"

    @property
    def is_a_time(self) -> bool:
        """Whether its value is what its work takes: that of a timed call, or of a whole script."""
        return self.benchmark["type"] in ("time", SCRIPT)

    @property
    def needs_machine(self) -> bool:
        """Whether no other pair may run beside it."""
        return self.multiprocess or (self.compiles and self.measure not in TRACED)

    @cached_property
    def combination(self) -> tuple[str, ...]:
        """Its parameter values, as asv writes them."""
        values, rest = [], self.index
        for axis in reversed(self.benchmark["params"]):
            rest, place = divmod(rest, len(axis))
            values.append(axis[place])
        return tuple(reversed(values))

    @property
    def parameters(self) -> dict[str, str]:
        """Its values by name, as a user types them."""
        names = self.benchmark.get("param_names", ())
        return dict(zip(names, map(unquoted, self.combination), strict=True)) if names else {}


def unquoted(text: str) -> str:
    found = re.fullmatch(r"'([^']*)'|\"([^\"]*)\"", text)
    return text if not found else found[1] or found[2] or ""


@dataclass(frozen=True)
class Suite:
    folder: Path
    cases: tuple[Case, ...]
    # The upstream ids that have no case, by the reason.
    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def versions(self) -> dict[str, str]:
        return {case.family: case.benchmark["version"] for case in self.cases}

    @property
    def benchmarks(self) -> list[dict[str, Any]]:
        found = {case.family: dict(case.benchmark) for case in self.cases if case.set != OWN}
        for case in (case for case in self.cases if case.recipe and case.set != OWN):
            found[case.family].setdefault("recipes", {})[case.name] = case.recipe
        return list(found.values())
