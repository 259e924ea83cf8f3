"""Cases: one benchmark with one combination of its parameters."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..stats.direction import higher_is_better
from ..stats.measures import MEASURES, PEAKMEM, Measure, MeasureSpec
from ..worker.protocol import Spec, SuiteSpec

# The version of a benchmark whose module cannot be listed.
UNREADABLE = "unreadable"
# The set of the cases that a user brings.
OWN = "own"
# The set of the cases that stand for the areas, which this file of the suite names.
OVERVIEW, AREAS = "overview", "areas.json"
# Beside asv's types of benchmark: one whose value is the time of a single run.
WHOLE_RUN = "whole run"
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class Case:
    name: str
    spec: Spec
    # asv's record of the benchmark, as in benchmarks.json, and the index of this combination in it.
    benchmark: dict[str, Any] = field(compare=False, repr=False)
    index: int
    description: str
    set: str = "core"
    upstream_ids: tuple[str, ...] = ()
    devices: tuple[str, ...] = ("cpu",)
    multiprocess: bool = False
    compiles: bool = False
    # Its pairs scatter too much for a verdict, so it is timed only where no other case will do.
    erratic: bool = False
    # Of a test in one function, whose inputs are tiny: what a call must gain to fail the check.
    floor: MeasureSpec | None = None
    # The version of its own row, where its benchmark is a table of recipes.
    recipe: str = ""
    # Why it is not run on a GPU.
    cuda_skip: str = ""
    # A package or a folder of packages that it needs, beside the suite.
    paths: tuple[str, ...] = ()
    # Why its module cannot even be listed. Such a case fails.
    error: str | None = None

    @classmethod
    def named(cls, name: str, upstream_ids: tuple[str, ...] = ()) -> "Case":
        """One of which only the name is known, as from a stored result. Patterns can match it."""
        benchmark = {"name": name.partition("(")[0]}
        return cls(name, SuiteSpec("", name), benchmark, 0, "", upstream_ids=upstream_ids)

    def row_of(self, measure: Measure) -> MeasureSpec:
        peak = measure == Measure.MEMORY and self.benchmark.get("type") == "peakmemory"
        return PEAKMEM if peak else MEASURES[measure]

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def module(self) -> str:
        """What a server imports for it, if anything."""
        return self.spec.module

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
        return self.benchmark["type"] in ("time", WHOLE_RUN)

    @property
    def higher_is_better(self) -> bool:
        return higher_is_better(self.benchmark)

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
    # The names of each area's cases. Together they are the set `OVERVIEW`.
    areas: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def versions(self) -> dict[str, str]:
        return {case.family: case.benchmark["version"] for case in self.cases}

    @property
    def benchmarks(self) -> list[dict[str, Any]]:
        found = {case.family: dict(case.benchmark) for case in self.cases if case.set != OWN}
        for case in (case for case in self.cases if case.recipe and case.set != OWN):
            found[case.family].setdefault("recipes", {})[case.name] = case.recipe
        return list(found.values())
