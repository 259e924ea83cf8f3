"""Whether the default comparison finds 20% in the code that a row of recipes is named for.

It draws 20 eager rows by seed, of which none runs another's plant. One commit slows each row's
function, or the method of its class, own or inherited, that takes most of its time. Rows are not
drawn if that is tensordict's, or a property, class method or static method.
"""

import random
from dataclasses import dataclass
from typing import Any

from torchrl_asv.calibration import plants, trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.changes.source import Source, owner_of, split
from torchrl_asv.engine.context import RunContext
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.selection import footprints
from torchrl_asv.selection.analyzer import ChangeAnalyzer
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.program import run_program

PLANTS, SIZE = 20, 0.2
UNWRAPPABLE = {"property", "classmethod", "staticmethod"}


@dataclass(frozen=True)
class Named:
    """A row, the class or function of its name, and the function there that takes most time."""

    case: Case
    footprint: footprints.Footprint
    owner: str
    function: str

    @property
    def share(self) -> int:
        return self.footprint.shares.get(self.function, 0)

    @property
    def plant(self) -> plants.Plant:
        path, name = split(self.owner)
        method = "" if self.owner == self.function else f".{self.function.rpartition('.')[2]}"
        return plants.Plant(name + method, self.case.name, SIZE, path)

    def runs(self, other: "Named") -> bool:
        uses = other.owner in map(owner_of, self.footprint.functions) or other.owner == self.owner
        return uses and other.function in self.footprint.timed


def named(case: Case, known: footprints.Footprint, source: Source) -> Named | None:
    name = case.combination[0].strip("'").split()[0]
    for owner in (*source.classes, *sorted(known.timed)):
        if owner.startswith("torchrl/") and split(owner)[1].lstrip("_") == name:
            line = source.ancestors(owner)
            if functions := [f for f in sorted(known.timed) if owner_of(f) in line]:
                longest = max(functions, key=lambda function: known.shares.get(function, 0))
                return Named(case, known, owner, longest)
    return None


def drawn(experiment: Experiment) -> list[Named]:
    env, project = experiment.env, experiment.env.project
    known = footprints.read(project.suite_folder / footprints.SHIPPED)
    with project.exclusive():
        source = ChangeAnalyzer(RunContext(env)).source(
            experiment.base, env.builder.build(experiment.base)
        )
        cases = [c for c in project.runnable() if c.recipe and c.timed and not c.compiles]
        rows = list(filter(None, (named(case, known[case.name], source) for case in cases)))
    most = sum(row.share >= 50 for row in rows)
    print(f"{len(rows)} rows are named for TorchRL's code; one function of it takes half in {most}")
    chosen: list[Named] = []
    for row in random.Random(0).sample(rows, len(rows)):
        alone = not any(row.runs(other) or other.runs(row) for other in chosen)
        if alone and UNWRAPPABLE.isdisjoint(source.functions[row.function].reads):
            chosen.append(row)
        if len(chosen) == PLANTS:
            break
    return chosen


def main() -> None:
    experiment = Experiment(one_environment(Project(config.load())), "named-plants")
    rows = drawn(experiment)

    def trial(name: str) -> dict[str, Any]:
        commits = [experiment.base.hash, experiment.planter.spinning([row.plant for row in rows])]
        log = experiment.folder / f"{name}.log"
        return trials.run(experiment.project, commits, {"TORCHRL_REPO": ""}, False, log)

    experiment.make(["plants"], trial)
    record = experiment.records()["plants"]
    results = {result["name"]: result for result in record["cases"]}
    for row in rows:
        found = results.get(row.case.name, {"verdict": "not chosen"})
        ratio = f" at {found['ratio']:.3f}x" if found.get("ratio") else ""
        print(f"{row.plant.target}, {row.share}% of {row.case.name}: {found['verdict']}{ratio}")
        planted = [f"{row.plant.path}::{row.plant.maker}"]
        witnesses = sum(
            result["verdict"] == "slower"
            and [name for name in result["runs"] if "::_slow_" in name] == planted
            for result in results.values()
        )
        print(f"  Slower cases that run this plant and no other: {witnesses}")
    print(f"{len(results)} cases in {record['seconds']:.0f} s; exit {record['status']}")


if __name__ == "__main__":
    raise SystemExit(run_program("named_plants.py", main))
