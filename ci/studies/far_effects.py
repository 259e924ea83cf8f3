"""Cheap statements that cost much elsewhere, and a cost that depends on data. For 0.15.0."""

import random

from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.trials import Trial, continuous

from . import kinds_of_change
from .edits import Code
from .kinds_of_change import DQN, Edits, replacing
from .planted import eager_cases
from .slowdowns import sibling_key

ENVS, UTILS = "torchrl/envs/batched_envs.py", "torchrl/envs/utils.py"
STEP = 'elif cmd == "step":\n'
KNOBS = """
import functools
def _pause(seconds=0):
    sleep(seconds)
@functools.cache
def _looked_up():
    sleep(0.002)
def _look_up():
    cached = True
    return _looked_up() if cached else _looked_up.__wrapped__()
"""
BASE: Edits = {
    DQN: lambda text: text.replace("self.pause();", "self.pause(); _pause(); _look_up();") + KNOBS,
    ENVS: lambda text: (
        text.replace(STEP, f"{STEP}            time.sleep(_STEP_WAIT)\n") + "\n_STEP_WAIT = 0\n"
    ),
}
PLANTS: dict[str, Edits] = {
    "constant": {DQN: replacing("_WAIT = 0\n", "_WAIT = 0.002\n")},
    "constant in a worker": {ENVS: replacing("_STEP_WAIT = 0\n", "_STEP_WAIT = 0.001\n")},
    "default": {DQN: replacing("seconds=0)", "seconds=0.002)")},
    "cache off": {DQN: replacing("cached = True", "cached = False")},
}
BY_DATA = "one sibling, by its data"
# Every case executes the same statements. For one of them, each twelfth call works twice.
SIBLING = """\
step_mdp.calls = getattr(step_mdp, "calls", 0) + 1
key = action_keys, keep_other, exclude_reward, exclude_done, exclude_action
for _ in range((key == {key}) * (not tensordict.batch_dims) * (step_mdp.calls % 13 == 0)):
    step_mdp(tensordict, None, *key[1:], reward_keys, done_keys, action_keys)
"""


def far_effect(experiment: Experiment, number: int) -> Trial:
    planter, names = experiment.planter, [*PLANTS, BY_DATA]
    name = names[number % len(names)]
    if name == BY_DATA:
        return _one_sibling(experiment, number)
    base = planter.editing(BASE, planter.editing(kinds_of_change.BASE))
    experiment.prebuild(base, base)
    return Trial(continuous(base, planter.editing(PLANTS[name], base)), name)


def _one_sibling(experiment: Experiment, number: int) -> Trial:
    """Base has the loop too, and never enters it. Head changes a statement that all execute."""
    family = [case for case in eager_cases(experiment) if case.family.startswith("envs.StepMdp")]
    slowed = random.Random(number).choice(family)
    code = Code(f"slowed = None\n{SIBLING.format(key='slowed')}")
    base = experiment.planter.editing(code.edit(f"{UTILS}::step_mdp"))
    experiment.prebuild(base, base)
    edit = {UTILS: replacing("slowed = None", f"slowed = {sibling_key(slowed)}")}
    return Trial(continuous(base, experiment.planter.editing(edit, base)), BY_DATA, [slowed.name])
