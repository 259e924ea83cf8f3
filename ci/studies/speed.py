"""How long answers take, against an earlier release on the same machine. The two alternate.

Usage: speed.py ASV [TRIAL...], where ASV is the other release's `asv` program, and a trial is
edit-1 to edit-3, find-1 to find-3, or core-1. It makes the missing trials, all by default.
"""

import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from tabulate import tabulate

from torchrl_asv.calibration import plants, trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.git.command import git
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.support.program import run_program

TRIALS = ("edit-1", "edit-2", "edit-3", "find-1", "find-2", "find-3", "core-1")
TARGET = "DQNLoss.forward"
CASE, COMMITS = plants.TARGETS[TARGET], 64


def arguments(experiment: Experiment, name: str) -> list[str]:
    """Each trial's commits are its own, so that neither release finds them built."""
    planter, base, number = experiment.planter, experiment.base.hash, int(name.split("-")[1])
    if name.startswith("edit"):
        planter.spinning([plants.Plant(TARGET, CASE, 1 + number / 100 + len(name) / 1e4)])
        git(planter.clone, "reset", "--quiet", base)
        return ["continuous", base, "WORKTREE", "-b", CASE]
    if name.startswith("find"):
        hashes = planter.line(COMMITS, 17 * number, [plants.Plant(TARGET, CASE, 0.1)], name)
        return ["find", f"{base}..{hashes[-1]}", CASE]
    return ["continuous", base, planter.line(1, word=name)[1]]


def main() -> None:
    if not sys.argv[1:] or set(sys.argv[2:]) - set(TRIALS):
        sys.exit(__doc__)
    other = str(Path(sys.argv[1]).absolute())
    experiment = Experiment(one_environment(Project(config.load())), "speed")
    theirs = experiment.new_project(experiment.folder / "other", installed_suite=True)
    experiment.prebuild(experiment.base.hash, experiment.base.hash)

    def trial(name: str) -> dict[str, Any]:
        folder, program = (theirs, other) if name.endswith("other") else (experiment.project, "")
        variables = {"TORCHRL_REPO": "", "TORCHRL_ASV_SET": "core"}
        log = experiment.folder / f"{name}.log"
        return trials.watch(folder, arguments(experiment, name), variables, False, log, program)

    experiment.make(
        [f"{t}-{who}" for t in sys.argv[2:] or TRIALS for who in ("this", "other")], trial
    )
    made = defaultdict(list)
    for name, record in experiment.records().items():
        made[name.split("-")[0], name.split("-")[2]].append(record)
    rows = []
    for kind in (kind for kind, who in list(made) if who == "other"):
        ours, old = (
            statistics.median(r["seconds"] for r in made[kind, w]) for w in ("this", "other")
        )
        memory = max(record["memory"] for record in made[kind, "this"]) / 1e9
        statuses = [[record["status"] for record in made[kind, who]] for who in ("this", "other")]
        rows.append((kind, ours, old, ours / old, memory, *statuses))
    headers = ["Kind", "Seconds", "The other's", "Ratio", "GB", "Exits", "The other's"]
    print(tabulate(rows, headers, "github", floatfmt=".2f"))


if __name__ == "__main__":
    raise SystemExit(run_program("speed.py", main))
