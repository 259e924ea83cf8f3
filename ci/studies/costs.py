"""Whether `asv continuous` sees costs beside a loop's time. Trials are saved, so each resumes.

| Usage | Study |
|---|---|
| costs.py examples [KIND...] | Each kind of cost in a typical function, with no flag |
| costs.py plants [N] | Each kind in N functions that are drawn by seed, with no flag |
| costs.py harmless [N] | N runs on a harmless edit, of up to 5 cases; every other one under load |
"""

import random
import sys
from collections import defaultdict
from typing import Any

from planted_costs import HARMLESS, KINDS, Kind
from tabulate import tabulate

from torchrl_asv.calibration import trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.changes.source import MODULE
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.selection import footprints
from torchrl_asv.suite.cases import Case
from torchrl_asv.suite.tasks import Task
from torchrl_asv.support.program import run_program

# A function of more core cases than this is not drawn, to keep the study short.
MOST_CORE_CASES = 4
CASES_IN_HARMLESS_RUN = 5


class Functions:
    """TorchRL's functions, with the cases that time them and those that only set them up."""

    def __init__(self, project: Project) -> None:
        known = footprints.read(project.suite_folder / footprints.SHIPPED)
        self.timed: dict[str, list[Case]] = defaultdict(list)
        self.touched: dict[str, list[Case]] = defaultdict(list)
        for case in (case for case in project.runnable() if case.timed and case.name in known):
            for name in sorted(known[case.name].functions):
                if name.startswith("torchrl/") and not name.endswith(MODULE):
                    self.touched[name].append(case)
                    if name in known[case.name].timed:
                        self.timed[name].append(case)

    def candidates(self, kind: str) -> list[str]:
        def fits(name: str) -> bool:
            timing = self.timed.get(name, [])
            if kind == "constructor":
                return name.endswith(".__init__") and not timing
            if kind == "break":
                # Other cases compile only a part of their call, and a break elsewhere is free.
                return any(case.set == "compiled" for case in timing)
            return any(not Task(case).needs_machine for case in timing)

        return sorted(
            name
            for name, cases in self.touched.items()
            if fits(name)
            and sum(case.set == "core" for case in cases) <= MOST_CORE_CASES
            and not any(case.multiprocess and case.set == "core" for case in cases)
        )


def compared(
    experiment: Experiment, trial: str, arguments: list[str], loaded: bool = False
) -> dict[str, Any]:
    log = experiment.folder / f"{trial}.log"
    return trials.run(experiment.project, arguments, {"TORCHRL_REPO": ""}, loaded, log)


def planted(experiment: Experiment, trial: str, kind: Kind, function: str) -> dict[str, Any]:
    planter = experiment.planter
    base = planter.editing(kind.base.edit(function)) if kind.base else experiment.base.hash
    head = planter.editing(kind.head.edit(function))
    return compared(experiment, trial, [base, head]) | {"function": function}


def examples(experiment: Experiment, functions: Functions, *kinds: str) -> None:
    def trial(name: str) -> dict[str, Any]:
        kind = KINDS[name.partition("-")[2]]
        (function,) = (each for each in functions.touched if each.endswith(kind.example))
        return planted(experiment, name, kind, function)

    experiment.make([f"examples-{kind}" for kind in kinds or KINDS], trial)


def plants(experiment: Experiment, functions: Functions, each: str = "3") -> None:
    def trial(name: str) -> dict[str, Any]:
        kind = name.split("-", 2)[2]
        function = random.Random(name).choice(functions.candidates(kind))
        return planted(experiment, name, KINDS[kind], function)

    experiment.make([f"plants-{n}-{kind}" for n in range(int(each)) for kind in KINDS], trial)


def harmless(experiment: Experiment, functions: Functions, runs: str = "40") -> None:
    def trial(name: str) -> dict[str, Any]:
        draw, loaded = random.Random(name), int(name.partition("-")[2]) % 2 == 1
        function = draw.choice(functions.candidates("harmless"))
        head = experiment.planter.editing(draw.choice(HARMLESS).edit(function))
        cases = [case for case in functions.timed[function] if not Task(case).needs_machine]
        cases = draw.sample(cases, min(len(cases), CASES_IN_HARMLESS_RUN))
        arguments = [experiment.base.hash, head, *(f"--bench={case.name}" for case in cases)]
        return compared(experiment, name, arguments, loaded) | {"function": function}

    experiment.make([f"harmless-{number}" for number in range(int(runs))], trial)


def findings(record: dict[str, Any]) -> str:
    found = set()
    for case in record["cases"]:
        for name, result in {"time": case, **case["measures"]}.items():
            if result["verdict"] in ("slower", "broken") and not result.get("follows_time"):
                found.add(name)
    return ", ".join(sorted(found))


def main() -> None:
    studies: dict[str, Any] = {"examples": examples, "plants": plants, "harmless": harmless}
    if not sys.argv[1:] or sys.argv[1] not in studies:
        sys.exit(__doc__)
    project = Project(config.load())
    experiment = Experiment(one_environment(project), "costs")
    studies[sys.argv[1]](experiment, Functions(project), *sys.argv[2:])
    rows = [
        (name, made["function"].partition("::")[2], made["status"], findings(made), made["seconds"])
        for name, made in experiment.records().items()
        if name.startswith(sys.argv[1])
    ]
    print(tabulate(rows, ["Trial", "Function", "Exit", "Worse", "Seconds"], floatfmt=".0f"))
    print(f"{sum(row[2] == 1 for row in rows)} of {len(rows)} exit 1")


if __name__ == "__main__":
    raise SystemExit(run_program("costs.py", main))
