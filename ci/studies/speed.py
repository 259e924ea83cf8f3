"""How long answers take, against an earlier release on the same machine. The two alternate.

Usage: speed.py ASV TRIAL..., where ASV is the other release's `asv` program. A trial is a kind and
a number, such as edit-1. It makes the missing trials.

| Kind | Command |
|---|---|
| edit | `continuous` on one case that an edit doubles |
| few | `continuous` on eight named cases, after a harmless edit |
| fixed | The same with four pairs for each case, so that chance does not set their number |
| hub | `continuous` with no flags, after a harmless edit of `step_mdp` |
| core | `continuous` on the core set, after a comment |
| find | `find` over 64 commits with a 10% step |
| real | `continuous` with no flags, on a commit that is drawn from those of TORCHRL_REPO |
"""

import random
import re
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from planted_costs import Code
from tabulate import tabulate

from torchrl_asv.calibration import plants, trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.git.command import git
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.support.program import run_program

TRIAL = re.compile(r"(edit|few|fixed|hub|core|find|real)-\d+")
TARGET = "DQNLoss.forward"
CASE, COMMITS = plants.TARGETS[TARGET], 64
HUB = "torchrl/envs/utils.py::step_mdp"
FEW_CASES, RECENT_COMMITS, SEED = 8, 100, 30


def arguments(experiment: Experiment, name: str) -> list[str]:
    """Each trial's planted commits are its own, so that neither release finds them built."""
    planter, base = experiment.planter, experiment.base.hash
    kind, number = name.split("-")[0], int(name.split("-")[1])
    if kind == "edit":
        planter.spinning([plants.Plant(TARGET, CASE, 1 + number / 100 + len(name) / 1e4)])
        git(planter.clone, "reset", "--quiet", base)
        return ["continuous", base, "WORKTREE", "-b", CASE]
    if kind == "find":
        hashes = planter.line(COMMITS, 17 * number, [plants.Plant(TARGET, CASE, 0.1)], name)
        return ["find", f"{base}..{hashes[-1]}", CASE]
    if kind == "core":
        return ["continuous", base, planter.line(1, word=name)[1]]
    if kind == "real":
        recent = experiment.env.project.repository.hashes(f"-{RECENT_COMMITS} {base}", "torchrl")
        return ["continuous", random.Random(SEED).sample(recent, len(recent))[number]]
    head = planter.editing(Code(f"_unused = {name!r}").edit(HUB))
    if kind == "hub":
        return ["continuous", base, head]
    core = [c for c in experiment.env.project.runnable() if c.set == "core" and not c.multiprocess]
    cases = random.Random(number).sample(core, FEW_CASES)
    pairs = ["-a", "rounds=4"] if kind == "fixed" else []
    return ["continuous", base, head, *pairs, *(f"--bench={case.name}" for case in cases)]


def project_of_other(experiment: Experiment, program: str) -> Path:
    """With a cache of its own, since it may not read ours. Its first Build is made here."""
    folder = experiment.folder / "other"
    if not folder.exists():
        experiment.new_project(folder, installed_suite=True)
        (folder / ".asv/cache").unlink()
    command = ["run", "--quick", f"{experiment.base.hash}^!", "-b", CASE]
    trials.watch(folder, command, {"TORCHRL_REPO": ""}, False, folder / "first.log", program)
    return folder


def main() -> None:
    if not (sys.argv[2:] and all(map(TRIAL.fullmatch, sys.argv[2:]))):
        sys.exit(__doc__)
    other = str(Path(sys.argv[1]).absolute())
    experiment = Experiment(one_environment(Project(config.load())), "speed")
    theirs = project_of_other(experiment, other)
    experiment.prebuild(experiment.base.hash, experiment.base.hash)

    def trial(name: str) -> dict[str, Any]:
        folder, program = (theirs, other) if name.endswith("other") else (experiment.project, "")
        cases = "core" if name.startswith("core") else ""
        variables = {"TORCHRL_REPO": "", "TORCHRL_ASV_SET": cases}
        log = experiment.folder / f"{name}.log"
        return trials.watch(folder, arguments(experiment, name), variables, False, log, program)

    experiment.make([f"{t}-{who}" for t in sys.argv[2:] for who in ("this", "other")], trial)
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
