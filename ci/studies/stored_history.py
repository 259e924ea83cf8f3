"""Stores a history of real TorchRL commits under changing load, and checks what the site lists.

The commits add comments, and one also slows one case by 10%.
"""

import json
import math
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from torchrl_asv.calibration import plants
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.trials import Trial
from torchrl_asv.history.store import Store
from torchrl_asv.project import layout

from .planted import open_experiment, records_of

PLACE = 13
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


def study(commits: int) -> None:
    experiment = open_experiment("history")
    hashes, draw = experiment.planter.line(commits, PLACE, [PLANT]), random.Random(0)
    loaded = [draw.random() < 0.5 for _ in range(commits)]

    def stored(_: Experiment, number: int) -> Trial:
        arguments = ["run", f"{hashes[number + 1]}^!", *(f"--bench={case}" for case in CASES)]
        return Trial(arguments, loaded=loaded[number])

    records_of(experiment, stored, commits)
    experiment.run("site", Trial(["publish"]))
    paired, raw = defaultdict(list), defaultdict(list)
    for _, result in Store(experiment.project / layout.RESULTS).records():
        for name, row, combination in result.cases():
            slowed = name == PLANT.case and result.commit not in hashes[:PLACE]
            paired[name, slowed].append(row.cells[combination].result or math.nan)
            raw[name, slowed].append(row.cells[combination].raw or math.nan)
    for kind, levels in (("Paired", paired.values()), ("Raw", raw.values())):
        ratios = [value / statistics.median(values) for values in levels for value in values]
        near = sum(1 / NEAR <= ratio <= NEAR for ratio in ratios)
        spread = f"from {min(ratios):.2f}x to {max(ratios):.2f}x"
        print(f"{kind}: {near} of {len(ratios)} points within 5% of their median, {spread}")
    print(f"Planted: {PLANT.case} at commit {PLACE}. Listed:")
    for subject, case, ratio in listed_changes(experiment.project):
        print(f"  {case} at {subject!r}, {ratio:.3f}x")


def listed_changes(project: Path) -> Iterator[tuple[str, str, float]]:
    """What its published site lists: a commit's subject, a case and its ratio."""
    for page in sorted(project.glob(".asv/html/entry/changes-*.json")):
        for entry in json.loads(page.read_text()):
            if entry["kind"] in ("step", "drift"):
                for case in entry["cases"]:
                    yield entry["commit"]["subject"], case["name"], case["ratio"]
