"""Whether the default comparison finds 20% in the class that a row of recipes is named for.

Usage: named_plants.py [N]. It draws N eager rows by seed, 20 by default. Each gets a commit that
slows its function, or the method of its class, own or inherited, that takes most of its time.
Rows named for a class of tensordict are not drawn. Trials are saved, so it resumes.
"""

import random
import sys
from typing import Any

from torchrl_asv.calibration import plants, trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.changes.source import Source, owner_of, split
from torchrl_asv.commands.affected import Survey
from torchrl_asv.engine.launch import Launch
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.suite import footprints
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.program import run_program

SIZE = 0.2


def plant_for(case: Case, known: footprints.Footprint, source: Source) -> plants.Plant | None:
    name = case.combination[0].strip("'").split()[0]
    for class_ in (c for c in source.classes if split(c)[1].lstrip("_") == name):
        line = source.ancestors(class_)
        methods = [f for f in sorted(known.timed) if owner_of(f) in line]
        if methods and class_.startswith("torchrl/"):
            method = max(methods, key=lambda f: known.shares.get(f, 0)).rpartition(".")[2]
            path, qualified = split(class_)
            return plants.Plant(f"{qualified}.{method}", case.name, SIZE, path)
    paths = [path for path, function in map(split, sorted(known.timed)) if function == name]
    return plants.Plant(name, case.name, SIZE, paths[0]) if paths else None


def drawn(experiment: Experiment, count: int) -> dict[str, plants.Plant]:
    env, project = experiment.env, experiment.env.project
    known = footprints.read(project.suite_folder / footprints.SHIPPED)
    with project.exclusive():
        source = Survey(Launch(env)).source(experiment.base, env.builder.build(experiment.base))
        rows = [c for c in project.runnable() if c.recipe and c.timed and not c.compiles]
        found = (plant_for(c, known[c.name], source) for c in rows)
        possible = [plant for plant in found if plant]
    print(f"{len(possible)} of {len(rows)} rows run code of TorchRL's by their name")
    return {f"plant-{n:02}": p for n, p in enumerate(random.Random(0).sample(possible, count))}


def main() -> None:
    experiment = Experiment(one_environment(Project(config.load())), "named-plants")
    chosen = drawn(experiment, int(sys.argv[1]) if sys.argv[1:] else 20)

    def trial(name: str) -> dict[str, Any]:
        arguments = [experiment.base.hash, experiment.planter.spinning([chosen[name]])]
        log = experiment.folder / f"{name}.log"
        return trials.run(experiment.project, arguments, {"TORCHRL_REPO": ""}, False, log)

    experiment.make(list(chosen), trial)
    records = experiment.records()
    for name, plant in chosen.items():
        record = records[name]
        verdicts = {row["name"]: row["verdict"] for row in record["cases"]}
        slower = list(verdicts.values()).count("slower")
        print(
            f"{plant.target}: {plant.case} is {verdicts.get(plant.case, 'not chosen')};"
            f" {slower} of {len(verdicts)} slower; exit {record['status']};"
            f" {record['seconds']:.0f} s"
        )


if __name__ == "__main__":
    raise SystemExit(run_program("named_plants.py", main))
