"""Costs that show only at size or at the end, and a gain that changes the result. For 0.15.0."""

import random
from functools import cache
from itertools import cycle, islice

from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.trials import Trial, continuous
from torchrl_asv.changes.source import split

from .costs import candidates
from .edits import Code, plain_definition
from .kinds_of_change import Edits, replacing
from .planted import eager_cases

BATCH = "tensordict"
# Where the argument of that name is a batch of frames.
BATCHED = ("torchrl/objectives/", "torchrl/data/postprocs/", "torchrl/data/replay_buffers/")
CLOSING = ("close", "shutdown")
KINDS = {
    "large": Code(
        f"_rows = _torch.arange({BATCH}.numel())\n(_rows[:, None] == _rows[None, :]).sum(1)",
        "import torch as _torch",
    ),
    "teardown": Code("_time.sleep(0.5)", "import time as _time"),
    "handles": Code(
        "if next(_CALLS) % 1000 < 3:\n    _os.open(_os.devnull, _os.O_RDONLY)",
        "import os as _os, itertools as _itertools\n_CALLS = _itertools.count()",
    ),
    "kept": Code("_KEPT[id(self)] = self", "_KEPT = {}"),
}


def unseen(experiment: Experiment, number: int) -> Trial:
    """The kinds take turns."""
    turn, index = divmod(number, len(KINDS))
    kind = list(KINDS)[index]
    timed = _timed(experiment)
    drawn = random.Random(f"unseen-{kind}").sample(timed, len(timed))
    fitting = (name for name in drawn if _can_show(experiment, name, kind))
    function = next(islice(cycle(fitting), turn, None))
    head = experiment.planter.editing(KINDS[kind].edit(function))
    return Trial(continuous(experiment.base.hash, head), f"{kind} in {function}")


@cache
def _timed(experiment: Experiment) -> list[str]:
    timed = {name for footprint in eager_cases(experiment).values() for name in footprint.timed}
    closing = [name for name in sorted(timed) if name.startswith("torchrl/") and _closes(name)]
    return list(dict.fromkeys([*candidates(experiment, "unseen"), *closing]))


def _closes(function: str) -> bool:
    return any(word in split(function)[1].rpartition(".")[2] for word in CLOSING)


def _can_show(experiment: Experiment, function: str, kind: str) -> bool:
    if kind == "teardown" or _closes(function):
        return kind == "teardown" and _closes(function)
    if kind == "handles":
        return True
    if kind == "large" and not function.startswith(BATCHED):
        return False
    node = plain_definition(experiment.base, function)
    arguments = [each.arg for each in node.args.args] if node else []
    return {"large": BATCH, "kept": "self"}[kind] in arguments


CHECKPOINTERS = "torchrl/data/replay_buffers/checkpointers.py"
ENVS = "torchrl/envs/batched_envs.py"
CACHED = """
import functools as _functools
@_functools.lru_cache
def _depth(net):
    return len(net)
"""
# Each is like a fault that was reported in public.
REPORTED: dict[str, Edits] = {
    "quadratic count": Code(
        "_ids = rollout_tensordict.get(('collector', 'traj_ids'), None)\n"
        "if _ids is not None:\n    (_ids.view(-1, 1) == _ids.view(1, -1)).sum(1)"
    ).edit("torchrl/collectors/utils.py::split_trajectories"),
    "descriptor for each save": Code(
        "_os.open(_os.devnull, _os.O_RDONLY)", "import os as _os"
    ).edit(f"{CHECKPOINTERS}::TensorStorageCheckpointer._write_metadata"),
    "cached method": Code("_depth(self)", CACHED).edit(
        "torchrl/modules/models/models.py::ConvNet.forward"
    ),
    "wait for each worker": Code("time.sleep(2 * self.num_workers)").edit(
        f"{ENVS}::ParallelEnv._shutdown_workers"
    ),
    "worker polls": {
        ENVS: lambda text: text.replace(
            'elif cmd == "close":\n', 'elif cmd == "close":\n            child_pipe.poll(3)\n'
        )
    },
    "no recursion": {
        "torchrl/objectives/value/functional.py": replacing(
            "for t in reversed(range(time_steps)):", "advantage = delta\n    for t in ():"
        )
    },
}


def reported(experiment: Experiment, number: int) -> Trial:
    name = list(REPORTED)[number % len(REPORTED)]
    return Trial(continuous(experiment.base.hash, experiment.planter.editing(REPORTED[name])), name)
