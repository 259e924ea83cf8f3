"""Environment rollouts, and the step from one transition to the next."""

from contextlib import ExitStack
from functools import partial

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.envs import ParallelEnv, SerialEnv, step_mdp

from .support import device, simulators
from .support.about import ANY_DEVICE, About
from .support.sizes import Size, sized
from .support.versions import WorkVersion

ROLLOUT_STEPS = 1000
BATCHED_ENVS = 3
LEAVES = 8


class Rollout:
    """1000 random steps of cheetah: bare, with a step counter, or three at a time."""

    params = (["simple", "transformed", "serial", "parallel"],)
    param_names = ("env",)
    version = WorkVersion()
    size = Size()
    timeout = 300

    def about(self, kind: str) -> About:
        return About([f"test_{kind}"], devices=ANY_DEVICE, multiprocess=kind == "parallel")

    def setup(self, kind: str) -> None:
        self.cleanup = ExitStack()
        where = device.start()
        cheetah = partial(simulators.cheetah, where)
        self.env = {
            "simple": cheetah,
            "transformed": partial(simulators.short_cheetah, where),
            "serial": partial(SerialEnv, BATCHED_ENVS, cheetah),
            "parallel": partial(ParallelEnv, BATCHED_ENVS, cheetah),
        }[kind]()
        self.env.set_seed(device.SEED)
        self.cleanup.callback(self.env.close)
        self.env.rollout(3)

    def teardown(self, *_: str) -> None:
        self.cleanup.close()

    def time_rollout(self, *_: str) -> TensorDictBase:
        return device.finished(
            self.env.rollout(sized(ROLLOUT_STEPS, "steps"), break_when_any_done=False)
        )


def _dropped(key: str, choice: str) -> bool:
    return {f"keep_{key}": False, f"drop_{key}": True}[choice]


class StepMdp:
    """One `step_mdp` call on eight scalar leaves, for each choice of the keys to keep."""

    params = (
        ["flat", "nested"],
        ["keep_other", "drop_other"],
        ["keep_reward", "drop_reward"],
        ["keep_done", "drop_done"],
        ["keep_action", "drop_action"],
    )
    param_names = ("layout", "other", "reward", "done", "action")
    version = WorkVersion()
    size = Size()

    def about(self, layout: str, other: str, reward: str, done: str, action: str) -> About:
        flags = [choice.startswith("drop") for choice in (action, done, reward)]
        flags += [other == "keep_other", layout == "nested"]
        return About([f"test_step_mdp_speed[{'-'.join(map(str, flags))}]"])

    def setup(self, layout: str, other: str, reward: str, done: str, action: str) -> None:
        device.start_on_cpu()
        prefix = {"flat": (), "nested": ("agent",)}[layout]
        self.step = TensorDict({}, [])
        for leaf in ("action", "done", "obs", "other"):
            self.step[(*prefix, leaf)] = torch.tensor(0)
        for leaf in ("action", "reward", "done", "obs"):
            self.step[("next", *prefix, leaf)] = torch.tensor(1)
        for number in range(sized(LEAVES, "keys") - LEAVES):
            place = ("next", *prefix) if number % 2 else prefix
            self.step[(*place, f"more{number}")] = torch.tensor(0)
        self.arguments = {
            "keep_other": not _dropped("other", other),
            "exclude_reward": _dropped("reward", reward),
            "exclude_done": _dropped("done", done),
            "exclude_action": _dropped("action", action),
            **{
                f"{leaf}_keys": (*prefix, leaf) if prefix else leaf
                for leaf in ("action", "reward", "done")
            },
        }
        self.time_step_mdp()

    def time_step_mdp(self, *_: str) -> TensorDictBase:
        return step_mdp(self.step, **self.arguments)
