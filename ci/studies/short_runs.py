"""The usual kind of run, of a few cases of the wide suite: its false alarms, and what it finds.

| Usage | Study |
|---|---|
| short_runs.py alarms [N] | N seeded runs of 3 to 10 unchanged cases; every other one under load |
| short_runs.py plants [PERCENT...] | 20 seeded functions, each slowed in a case that it dominates |
| short_runs.py siblings [N] | N runs with no flags, on 5% in four seeded `StepMdp` cases of 32 |
| short_runs.py workers [N] | N runs on a 10% slowdown in a collector's workers |
| short_runs.py twins [N] | N runs of `versus`: a seeded case against itself; half under load |

Trials are saved, so each study resumes.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from planted_costs import Code
from scipy.stats import binomtest

from torchrl_asv.calibration import plants, trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.changes.source import split
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.selection import footprints
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.program import run_program

PLANTS, LEAST_SHARE = 20, 90
SLOWED_SIBLINGS = 4
# Every twentieth call of one case does its work twice. Each case has a branch of its own.
SIBLING_KEY = (
    "key = action_keys, keep_other, exclude_reward, exclude_done, exclude_action\n"
    "if not tensordict.batch_dims and key in {keys}:\n"
    "    step_mdp.calls = getattr(step_mdp, 'calls', 0) + 1\n"
)
SIBLING_PLANT = (
    "    if key == {key} and step_mdp.calls % 21 == 0:\n"
    "        step_mdp(tensordict, None, *key[1:], reward_keys, done_keys, action_keys)\n"
)


def candidates(project: Project) -> dict[Case, footprints.Footprint]:
    known = footprints.read(project.suite_folder / footprints.SHIPPED)
    eager = (case for case in project.runnable() if case.timed and not case.compiles)
    return {c: known[c.name] for c in eager if c.name in known and not known[c.name].skipped}


def compared(
    experiment: Experiment, name: str, head: str, cases: list[str], loaded: bool = False
) -> dict[str, Any]:
    arguments = [experiment.base.hash, head, *(f"--bench={case}" for case in cases)]
    log = experiment.folder / f"{name}.log"
    return trials.run(experiment.project, arguments, {"TORCHRL_REPO": ""}, loaded, log)


def alarms(experiment: Experiment, runs: int = 100) -> None:
    names = [case.name for case in candidates(experiment.env.project) if not case.multiprocess]
    head = experiment.planter.comment()

    def trial(name: str) -> dict[str, Any]:
        draw, loaded = random.Random(name), int(name.partition("-")[2]) % 2 == 1
        return compared(experiment, name, head, draw.sample(names, draw.randint(3, 10)), loaded)

    experiment.make([f"alarms-{number}" for number in range(runs)], trial)
    show_alarms(experiment, "alarms")


def twins(experiment: Experiment, runs: int = 40) -> None:
    cases = [c for c in candidates(experiment.env.project) if c.parameters and not c.multiprocess]

    def trial(name: str) -> dict[str, Any]:
        case, loaded = random.Random(name).choice(cases), int(name.partition("-")[2]) % 2 == 1
        over, value = next(iter(case.parameters.items()))
        arguments = ["versus", experiment.base.hash, f"--bench={case.name}", f"--over={over}"]
        arguments.append(f'--param={over}="{value}","{value}"')
        log, program = (
            experiment.folder / f"{name}.log",
            Path(sys.executable).with_name("torchrl-asv"),
        )
        variables = {"TORCHRL_REPO": ""}
        record = trials.watch(experiment.project, arguments, variables, loaded, log, str(program))
        report = json.loads((experiment.project / ".asv/reports/latest.json").read_text())
        return record | {"cases": report["rows"]}

    experiment.make([f"twins-{number}" for number in range(runs)], trial)
    show_alarms(experiment, "twins")


def show_alarms(experiment: Experiment, kind: str) -> None:
    def changed(row: dict[str, Any]) -> bool:
        # `continuous` neither shows a better measure nor fails on one.
        wrong = ("slower", "faster") if kind == "twins" else ("slower",)
        measures = (each["verdict"] for each in row.get("measures", {}).values())
        return row["verdict"] in ("slower", "faster") or any(each in wrong for each in measures)

    made = [record for name, record in experiment.records().items() if name.startswith(kind)]
    raised = sum(any(map(changed, record["cases"])) for record in made)
    low, high = binomtest(raised, len(made)).proportion_ci()
    print(f"{raised} of {len(made)} runs raise an alarm; 95% interval {low:.1%} to {high:.1%}")
    print(dict(Counter(case["verdict"] for record in made for case in record["cases"])))


def drawn_plants(project: Project) -> dict[str, Case]:
    """Methods that take nearly all of a case's time, and of which no drawn case runs two."""
    known, chosen = candidates(project), dict[str, Case]()
    cases = [case for case in known if case.set == "extended" and not case.multiprocess]
    for case in random.Random(0).sample(cases, len(cases)):
        shares, taken = known[case].shares, [known[other].functions for other in chosen.values()]
        for name in sorted(
            (n for n in shares if shares[n] >= LEAST_SHARE), key=lambda n: (shares[n], n)
        ):
            usable = name.startswith("torchrl/") and split(name)[1].count(".") == 1
            new = split(name)[1] not in plants.TARGETS and not any(name in f for f in taken)
            if usable and new and known[case].functions.isdisjoint(chosen) and len(chosen) < PLANTS:
                chosen[name] = case
                break
    return chosen


def planted(experiment: Experiment, *percents: int) -> None:
    chosen = drawn_plants(experiment.env.project)

    def trial(name: str) -> dict[str, Any]:
        size = int(name.partition("-")[2]) / 100
        head = experiment.planter.spinning(
            [plants.Plant(split(f)[1], case.name, size, split(f)[0]) for f, case in chosen.items()]
        )
        return compared(experiment, name, head, [case.name for case in chosen.values()])

    experiment.make([f"plants-{percent}" for percent in percents or (10, 5, 3)], trial)
    show(experiment, "plants")


def siblings(experiment: Experiment, runs: int = 5) -> None:
    family = [c for c in candidates(experiment.env.project) if c.family.startswith("envs.StepMdp")]
    drawn = random.Random(0).sample(family, len(family))

    def key(case: Case) -> tuple[object, ...]:
        layout, other, *others = (value.strip("'") for value in case.combination)
        action = "action" if layout == "flat" else ("agent", "action")
        return action, other == "keep_other", *(each.startswith("drop") for each in others)

    def trial(name: str) -> dict[str, Any]:
        slowed = drawn[SLOWED_SIBLINGS * int(name.partition("-")[2]) :][:SLOWED_SIBLINGS]
        code = SIBLING_KEY.format(keys=set(map(key, slowed)))
        code += "".join(SIBLING_PLANT.format(key=key(case)) for case in slowed)
        head = experiment.planter.editing(Code(code).edit("torchrl/envs/utils.py::step_mdp"))
        record = compared(experiment, name, head, [])
        rows = [row for row in record["cases"] if row["name"] in {case.name for case in slowed}]
        return record | {"cases": rows}

    experiment.make([f"siblings-{number}" for number in range(runs)], trial)
    show(experiment, "siblings")


def workers(experiment: Experiment, runs: int = 10) -> None:
    head = experiment.planter.in_workers(0.1)
    names = [f"workers-{number}" for number in range(runs)]
    experiment.make(names, lambda name: compared(experiment, name, head, [plants.IN_WORKER.case]))
    show(experiment, "workers")


def show(experiment: Experiment, kind: str) -> None:
    for name, record in experiment.records().items():
        if name.startswith(kind):
            verdicts = dict(Counter(case["verdict"] for case in record["cases"]))
            print(f"{name}: {verdicts} in {record['seconds']:.0f} s")


def main() -> None:
    studies: dict[str, Any] = {
        "alarms": alarms,
        "plants": planted,
        "siblings": siblings,
        "workers": workers,
        "twins": twins,
    }
    if not sys.argv[1:] or sys.argv[1] not in studies:
        sys.exit(__doc__)
    experiment = Experiment(one_environment(Project(config.load())), "short-runs")
    studies[sys.argv[1]](experiment, *map(int, sys.argv[2:]))


if __name__ == "__main__":
    raise SystemExit(run_program("short_runs.py", main))
