"""Trials in which nothing is slower. Every other one runs under load."""

import random

from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.trials import TORCHRL_ASV, Trial, continuous
from torchrl_asv.suite.tasks import Task

from .costs import candidates
from .edits import Code
from .planted import eager_cases

MOST_CASES_OF_EDIT = 5
# Each changes what the function does, at no cost that matters.
EDITS = (
    Code("_unused = None"),
    Code("if _DEBUG:\n    print('called')", "_DEBUG = False"),
    Code("_CALLS[0] += 1", "_CALLS = [0]"),
    Code(
        "if _VERBOSE:\n    _logging.debug('called')", "import logging as _logging\n_VERBOSE = False"
    ),
)


def comment(experiment: Experiment, number: int) -> Trial:
    draw = random.Random(f"alarms-{number}")
    names = [case.name for case in eager_cases(experiment) if not case.multiprocess]
    cases = draw.sample(names, draw.randint(3, 10))
    arguments = continuous(experiment.base.hash, experiment.planter.comment(), cases)
    return Trial(arguments, "a comment", loaded=number % 2 == 1)


def edit(experiment: Experiment, number: int) -> Trial:
    draw, timing = random.Random(f"harmless-{number}"), candidates(experiment, "harmless")
    function = draw.choice(list(timing))
    head = experiment.planter.editing(draw.choice(EDITS).edit(function))
    names = [case.name for case in timing[function] if not Task(case).needs_machine]
    cases = draw.sample(names, min(len(names), MOST_CASES_OF_EDIT))
    return Trial(continuous(experiment.base.hash, head, cases), function, loaded=number % 2 == 1)


def twins(experiment: Experiment, number: int) -> Trial:
    cases = [case for case in eager_cases(experiment) if case.parameters and not case.multiprocess]
    case = random.Random(f"twins-{number}").choice(cases)
    over, value = next(iter(case.parameters.items()))
    arguments = ["versus", experiment.base.hash, f"--bench={case.name}", f"--over={over}"]
    arguments.append(f'--param={over}="{value}","{value}"')
    return Trial(arguments, case.name, loaded=number % 2 == 1, program=TORCHRL_ASV)
