"""Trials with a slowdown of a known size in known cases."""

import ast
import random

from torchrl_asv.calibration import plants
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.trials import Trial, continuous
from torchrl_asv.changes.source import split
from torchrl_asv.suite.cases import Case

from .edits import Code, plain_definition
from .planted import eager_cases

SIZES = (0.10, 0.05, 0.03)
PLANTS, LEAST_SHARE = 20, 90
DESCRIPTORS = {"classmethod", "staticmethod", "property"}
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


def sizes(experiment: Experiment, number: int) -> Trial:
    size = SIZES[number % len(SIZES)]
    planted = []
    for function, case in _dominant_methods(experiment).items():
        path, name = split(function)
        planted.append(plants.Plant(name, case.name, size, path))
    head, cases = experiment.planter.spinning(planted), [plant.case for plant in planted]
    return Trial(continuous(experiment.base.hash, head, cases), f"{size:.0%}", cases)


def siblings(experiment: Experiment, number: int) -> Trial:
    family = [case for case in eager_cases(experiment) if case.family.startswith("envs.StepMdp")]
    start = SLOWED_SIBLINGS * number % len(family)
    slowed = random.Random(0).sample(family, len(family))[start : start + SLOWED_SIBLINGS]
    keys = list(map(sibling_key, slowed))
    code = SIBLING_KEY.format(keys=set(keys))
    code += "".join(SIBLING_PLANT.format(key=key) for key in keys)
    head = experiment.planter.editing(Code(code).edit("torchrl/envs/utils.py::step_mdp"))
    return Trial(continuous(experiment.base.hash, head), "5%", [case.name for case in slowed])


def workers(experiment: Experiment, number: int) -> Trial:
    head, cases = experiment.planter.in_workers(0.1), [plants.IN_WORKER.case]
    return Trial(continuous(experiment.base.hash, head, cases), "10%", cases)


def _dominant_methods(experiment: Experiment) -> dict[str, Case]:
    """Methods that take nearly all of a case's time, and of which no drawn case runs two."""
    known, chosen = eager_cases(experiment), dict[str, Case]()
    cases = [case for case in known if case.set == "extended" and not case.multiprocess]
    for case in random.Random(0).sample(cases, len(cases)):
        shares, taken = known[case].shares, [known[other].functions for other in chosen.values()]
        for name in sorted(
            (n for n in shares if shares[n] >= LEAST_SHARE), key=lambda n: (shares[n], n)
        ):
            usable = name.startswith("torchrl/") and split(name)[1].count(".") == 1
            new = split(name)[1] not in plants.TARGETS and not any(name in f for f in taken)
            alone = known[case].functions.isdisjoint(chosen) and len(chosen) < PLANTS
            if usable and new and alone and _can_be_wrapped(experiment, name, case):
                chosen[name] = case
                break
    return chosen


def _can_be_wrapped(experiment: Experiment, function: str, case: Case) -> bool:
    """Whether a wrapper that takes its place in its class slows the case."""
    node, owner = plain_definition(experiment.base, function), split(function)[1].partition(".")[0]
    if not node or any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(node)):
        return False
    if {ast.unparse(each) for each in node.decorator_list} & DESCRIPTORS:
        return False
    # A loss keeps the `forward` that its parent had when it was defined.
    return not (owner.endswith("Loss") and node.name == "forward") or owner in case.name


def sibling_key(case: Case) -> tuple[object, ...]:
    layout, other, *others = case.parameters.values()
    action = "action" if layout == "flat" else ("agent", "action")
    return action, other == "keep_other", *(each.startswith("drop") for each in others)
