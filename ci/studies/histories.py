"""How well regressions are found in seeded histories with recorded noise.

Each point comes from the shipped sampler and the history's policy, on recorded same-code ratios.
"""

import itertools
import math
import random
from collections.abc import Callable

from msgspec.structs import replace
from tabulate import tabulate

from torchrl_asv.engine.policies import Judge, UntilPrecise
from torchrl_asv.engine.sampler import Measurement, sample
from torchrl_asv.history import references
from torchrl_asv.history.cells import Cell, Reference
from torchrl_asv.history.steps import Level, levels
from torchrl_asv.history.timelines import Revision, point_of
from torchrl_asv.stats.rule import Rule
from torchrl_asv.suite.tasks import Task

from .simulate import SimulatedExecutor, case, recorded, seeded

COMMITS, STEP, DRIFT = 500, 1.05, 1.15
# Each of so many cases has this many points drawn once, from which its series are made.
CASES, DRAWN = 30, 300
REFERENCE = Reference("0" * 40, "", 1)
SCALED = ("result", "stats_ci_99_a", "stats_ci_99_b")

Cells = list[Cell]


def drawn_cells() -> list[Cells]:
    draw = random.Random(0)
    sources = {case(f"case{number}"): recorded(draw, 1) for number in range(CASES)}
    cells: list[Cells] = [[] for _ in sources]
    for _ in range(DRAWN):
        judge, measurements = Judge(Rule(CASES)), list(map(Measurement, map(Task, sources)))
        list(sample(SimulatedExecutor(sources), [], measurements, UntilPrecise(judge)))
        judge.rule = Rule(CASES, confidence=references.CONFIDENCE)
        for own, done in zip(cells, measurements, strict=True):
            own.append(references.paired_cell(done.pairs, judge(done), REFERENCE))
    return cells


def rises(
    cells: Cells, draw: random.Random, truth: Callable[[int], float]
) -> list[tuple[Level, Level]]:
    points = [
        point_of(
            Revision("", n, 0, "", ()),
            replace(cell, **{k: getattr(cell, k) * truth(n) for k in SCALED}),
        )
        for n, cell in enumerate(draw.choices(cells, k=COMMITS))
    ]
    (found,) = levels(points, timed=True)
    return [(old, new) for old, new in itertools.pairwise(found) if new.value > old.value]


def step_found(cells: Cells, draw: random.Random) -> bool:
    place = draw.randrange(10, COMMITS - 10)
    found = rises(cells, draw, lambda n: STEP if n >= place else 1)
    return [(new.points[0].revision.order, len(new.approach)) for _, new in found] == [(place, 0)]


def drift_found(cells: Cells, draw: random.Random) -> bool:
    start, length = draw.randrange(10, COMMITS - 60), draw.randint(10, 50)
    found = rises(cells, draw, lambda n: math.pow(DRIFT, min(1, max(0, (n - start) / length))))
    return [
        bool(new.approach) and abs(new.value / old.value - DRIFT) <= 0.03 for old, new in found
    ] == [True]


def false_regression(cells: Cells, draw: random.Random) -> bool:
    return bool(rises(cells, draw, lambda _: 1))


def share(trial: Callable[[Cells, random.Random], bool], cells: list[Cells], series: int) -> float:
    return sum(trial(draw.choice(cells), draw) for draw in seeded(series, trial.__name__)) / series


def study(series: int) -> None:
    cells = drawn_cells()
    trials = {
        "A 5% step is found at its commit, and nothing else": step_found,
        "A 15% drift over 10 to 50 commits is one drift, within 3 points": drift_found,
        "An unchanged series has a regression": false_regression,
    }
    rows = [(text, f"{share(trial, cells, series):.1%}") for text, trial in trials.items()]
    print(tabulate(rows, ["Series", "Share"], "github"))
