"""`asv find` over commits that add comments, with a 10% step at a seeded place or with none."""

import random

from torchrl_asv.calibration import plants
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.trials import Trial

SIZE = 0.10
TARGETS = (
    "DQNLoss.forward",
    "td_lambda_return_estimate",
    "TensorDictReplayBuffer.sample",
    "generalized_advantage_estimate",
    "SACLoss.forward",
    "TensorDictReplayBuffer.extend",
)
# A trial's commits, whether one has the step, and the function that decides its case.
LINES = [(64, has_step, target) for has_step in (True, False) for target in TARGETS]
LINES.append((640, True, TARGETS[0]))


def search(experiment: Experiment, number: int) -> Trial:
    length, has_step, target = LINES[number % len(LINES)]
    place = random.Random(TARGETS.index(target) + 1).randint(1, length) if has_step else 0
    plant = plants.Plant(target, plants.TARGETS[target], SIZE)
    hashes = experiment.planter.line(length, place, [plant], word=f"Trial {number}, comment")
    arguments = ["find", f"{hashes[0]}..{hashes[-1]}", plant.case, "--skip-save"]
    if has_step:
        return Trial(arguments, f"{target} at {place} of {length}", [hashes[place]])
    return Trial(arguments, f"none in {length}")
