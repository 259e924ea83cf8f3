"""Stores a history of real TorchRL commits under changing load, and checks what the site lists.

The commits add comments, and one also slows one case by 10%. An interrupted trial resumes.
"""

import json
import math
import random
import statistics
from collections import defaultdict

from torchrl_asv.calibration import plants, trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.history.store import Store
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config, layout
from torchrl_asv.project.project import Project
from torchrl_asv.support.program import run_program

COMMITS, PLACE = 20, 13
PLANT = plants.Plant("DQNLoss.forward", plants.TARGETS["DQNLoss.forward"], 0.10)
# Short calls that move little memory: some machines cannot resolve the others to 5%.
CASES = [
    PLANT.case,
    "losses.SAC.time_loss('eager', 'backward')",
    "losses.DDPG.time_loss('eager', 'forward')",
    "values.Estimator.time_estimate('gae')",
    "values.Estimator.time_estimate('td0')",
    "values.LoopedGAE.time_gae",
    "envs.StepMdp.time_step_mdp('nested', 'keep_other', 'keep_reward', 'keep_done', 'keep_action')",
    "envs.StepMdp.time_step_mdp('flat', 'drop_other', 'drop_reward', 'drop_done', 'drop_action')",
    "replay_buffers.Sample.time_sample('list', 'random')",
    "replay_buffers.Sample.time_sample('list', 'prioritized')",
    "replay_buffers.Iterate.time_next('list', 'random')",
    "replay_buffers.Populate.time_extend('list', 'random')",
]
NEAR = 1.05


def main() -> None:
    experiment = Experiment(one_environment(Project(config.load())), "history-trial")
    hashes = experiment.planter.line(COMMITS, PLACE, [PLANT])
    generator, variables = random.Random(0), {"TORCHRL_REPO": ""}
    for number, commit in enumerate(hashes[1:], 1):
        loaded = generator.random() < 0.5
        if f"commit-{number}" not in experiment.records():
            arguments = ["run", f"{commit}^!", *(f"--bench={case}" for case in CASES)]
            log = experiment.folder / f"commit-{number}.log"
            record = trials.watch(experiment.project, arguments, variables, loaded, log)
            if record["status"]:
                raise SystemExit(f"`asv run` failed. Its log is {log}")
            experiment.keep(f"commit-{number}", record)
    if trials.watch(
        experiment.project, ["publish"], variables, False, experiment.folder / "site.log"
    )["status"]:
        raise SystemExit(f"`asv publish` failed. Its log is {experiment.folder / 'site.log'}")
    series: dict[str, dict[tuple[str, bool], list[float]]] = {
        kind: defaultdict(list) for kind in ("Paired", "Raw")
    }
    for _, stored in Store(experiment.project / layout.RESULTS).records():
        for name, row, combination in stored.cases():
            cell = row.cells[combination]
            level = name, name == PLANT.case and hashes.index(stored.commit) >= PLACE
            series["Paired"][level].append(cell.result or math.nan)
            series["Raw"][level].append(cell.raw or math.nan)
    for kind, levels in series.items():
        ratios = [
            value / statistics.median(values) for values in levels.values() for value in values
        ]
        near = sum(1 / NEAR <= ratio <= NEAR for ratio in ratios)
        spread = f"from {min(ratios):.2f}x to {max(ratios):.2f}x"
        print(f"{kind}: {near} of {len(ratios)} points within 5% of their median, {spread}")
    print(f"Planted: {PLANT.case} at commit {PLACE}. Listed:")
    for page in sorted(experiment.project.glob(".asv/html/entry/changes-*.json")):
        for entry in json.loads(page.read_text()):
            for case in entry["cases"]:
                place = hashes.index(entry["commit"]["hash"])
                print(f"  {case['name']} at commit {place}, {case['ratio']:.3f}x")


if __name__ == "__main__":
    raise SystemExit(run_program("history_trial.py", main))
