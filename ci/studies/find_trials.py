"""Runs `asv find` over real TorchRL commits with a 10% step at a seeded place, or with none.

Usage: find_trials.py [TRIAL...], where a trial is step-1, none-2, stock-step-1, long-1 and so on.
It makes the trials that are missing, all by default, and prints every one made so far.
"""

import json
import random
import re
import statistics
import sys
from typing import Any

from torchrl_asv.calibration import plants, trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.support.program import run_program

SIZE = 0.10
COMMITS, MANY_COMMITS = 64, 640
COUNTS = {"step": 6, "none": 6, "long": 1, "stock-step": 3, "stock-none": 3}
# The function that trials 1 to 6 plant in, which decides their case.
TARGETS = (
    "DQNLoss.forward",
    "td_lambda_return_estimate",
    "TensorDictReplayBuffer.sample",
    "generalized_advantage_estimate",
    "SACLoss.forward",
    "TensorDictReplayBuffer.extend",
)
STOCK_ANSWER = re.compile(r"Greatest regression found: (\w+)")


def trial(experiment: Experiment, name: str) -> dict[str, Any]:
    kind, _, number = name.rpartition("-")
    length = MANY_COMMITS if kind == "long" else COMMITS
    place = 0 if kind.endswith("none") else random.Random(int(number)).randint(1, length)
    target = TARGETS[int(number) - 1]
    plant = plants.Plant(target, plants.TARGETS[target], SIZE)
    hashes = experiment.planter.line(length, place, [plant], word=name)
    experiment.prebuild(hashes[0], hashes[0])  # the native extension
    stock, log = kind.startswith("stock"), experiment.folder / f"{name}.log"
    arguments = ["find", f"{hashes[0]}..{hashes[-1]}", plant.case, "--skip-save"]
    variables = {"TORCHRL_REPO": "", "TORCHRL_ASV_STOCK": str(int(stock))}
    record = trials.watch(experiment.project, arguments, variables, False, log)
    if stock:
        blamed = STOCK_ANSWER.findall(log.read_text())
    else:
        report = json.loads((experiment.project / ".asv/reports/latest.json").read_text())
        blamed = [commit for culprit in report["culprits"] for commit in culprit["commits"]]
        record |= {key: report.get(key) for key in ("builds", "measurements")}
    places = [n for n, known in enumerate(hashes) if known.startswith(tuple(blamed))]
    right = places == [place] if place else (not places and record["status"] != 2)
    return record | {"place": place, "blamed": places, "right": right}


def main() -> None:
    experiment = Experiment(one_environment(Project(config.load())), "find-trials")
    names = [f"{kind}-{n + 1}" for kind, number in COUNTS.items() for n in range(number)]
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"There is no trial {min(unknown)}. Choose from: {' '.join(names)}")
    experiment.make(sys.argv[1:] or names, lambda name: trial(experiment, name))
    print("| Kind | Right | Median seconds | Builds | Process pairs | Seconds by trial |")
    print("|---|--:|--:|--:|--:|---|")
    for kind in COUNTS:
        if rows := [
            row for name, row in experiment.records().items() if name.rpartition("-")[0] == kind
        ]:
            keys = ("seconds", "builds", "measurements")
            medians = [statistics.median(row.get(key) or 0 for row in rows) for key in keys]
            cells = " | ".join(f"{median:.0f}" if median else "" for median in medians)
            right = f"{sum(row['right'] for row in rows)} of {len(rows)}"
            each = ", ".join(f"{row['seconds']:.0f}" for row in rows)
            print(f"| {kind} | {right} | {cells} | {each} |")


if __name__ == "__main__":
    raise SystemExit(run_program("find_trials.py", main))
