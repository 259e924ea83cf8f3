"""Seeded simulators. Each factory is a plain function, so that spawned workers can unpickle it."""

import torch
from torchrl.envs import DMControlEnv, EnvBase, GymEnv, StepCounter, TransformedEnv

from .device import SEED

EPISODE_STEPS = 50


def cheetah(device: torch.device) -> EnvBase:
    env = DMControlEnv("cheetah", "run", device=device)
    env.set_seed(SEED)
    return env


def short_cheetah(device: torch.device) -> EnvBase:
    return TransformedEnv(cheetah(device), StepCounter(EPISODE_STEPS))


def short_pong() -> EnvBase:
    import ale_py  # noqa: F401  (registers the ALE namespace with gymnasium)

    env = GymEnv("ALE/Pong-v5")
    env.set_seed(SEED)
    return TransformedEnv(env, StepCounter(EPISODE_STEPS))
