"""Env wrappers, TorchRL's own envs, and the reset paths of batched envs."""

from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl import envs

from ..support import device, parts, worlds
from ..support.recipes import Call, Family, Recipes, api
from ..support.sizes import sized

STEPS = 20
LANES = 4


def _vector() -> Any:
    import gymnasium

    return envs.GymWrapper(
        gymnasium.vector.SyncVectorEnv([partial(gymnasium.make, "CartPole-v1")] * LANES)
    )


class Rollout(Family):
    """20 random steps from one seed, with resets, in an env whose simulator costs little."""

    recipes = Recipes(
        {
            "AntEnv": lambda: envs.AntEnv(backend="mujoco"),
            "DMControlEnv": lambda: envs.DMControlEnv("cartpole", "balance"),
            "DreamerEnv": lambda: worlds.dream(False),
            "FinancialRegimeEnv": lambda: api("envs.custom").FinancialRegimeEnv(),
            "GymEnv": lambda: envs.GymEnv("CartPole-v1"),
            "GymEnv frame skip": lambda: envs.GymEnv("Pendulum-v1", frame_skip=4),
            "GymWrapper vector": lambda: _vector(),
            "HopperEnv": lambda: envs.HopperEnv(backend="mujoco"),
            "HumanoidEnv": lambda: envs.HumanoidEnv(backend="mujoco"),
            "PendulumEnv": lambda: envs.PendulumEnv(),
            "SatelliteEnv": lambda: envs.SatelliteEnv(backend="mujoco"),
            "SerialEnv": lambda: envs.SerialEnv(LANES, parts.one_lane),
            "TicTacToeEnv": lambda: envs.TicTacToeEnv(),
            "ToyVLAEnv": lambda: api("envs.custom").ToyVLAEnv(batch_size=[LANES]),
            "Walker2dEnv": lambda: envs.Walker2dEnv(backend="mujoco"),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        env = recipe()

        @torch.no_grad()
        def rollout() -> TensorDictBase:
            torch.manual_seed(device.SEED)  # so that each call has the same episodes
            env.set_seed(device.SEED)
            return env.rollout(sized(STEPS, "steps"), break_when_any_done=False)

        return rollout

    def time_rollout(self, *_: str) -> TensorDictBase:
        return self.call()


def _resetting(env: Any, lanes: str, cleanup: ExitStack) -> Call:
    cleanup.callback(env.close)
    state = env.reset()
    mask = {"all": None, "some": (torch.arange(env.numel()) % 2 == 0).unsqueeze(-1)}[lanes]
    return env.reset if mask is None else parts.on(env.reset, state.update(TensorDict(_reset=mask)))


class Reset(Family):
    """A reset of all or half of four lanes, which a batched env does whenever one ends."""

    variants = {"lanes": ["all", "some"]}
    recipes = Recipes(
        {
            "EnvBase": lambda: parts.Sensors((LANES,)),
            "SerialEnv": lambda: envs.SerialEnv(LANES, parts.one_lane),
            "TransformedEnv": lambda: envs.SerialEnv(LANES, parts.one_lane).append_transform(
                envs.StepCounter()
            ),
        }
    )

    def prepare(self, recipe: Any, *variant: Any) -> Call:
        return _resetting(recipe(), variant[0], self.cleanup)

    def time_reset(self, *_: str) -> TensorDictBase:
        return self.call()


class ResetWorkers(Reset):
    """The same with two worker processes."""

    multiprocess = True
    recipes = Recipes(
        {
            "ParallelEnv": lambda: envs.ParallelEnv(2, parts.one_lane),
            "ParallelEnv without buffers": lambda: envs.ParallelEnv(
                2, parts.one_lane, use_buffers=False
            ),
        }
    )


def _first_reset(make: Any) -> Any:
    with closing(make()) as env:
        return env.reset()


class StartWorkers(Family):
    """An env with two forked workers: built, reset once and closed."""

    multiprocess = True
    recipes = Recipes(
        {
            "GymEnv": lambda: _gym_with_workers(),
            "ParallelEnv": lambda: envs.ParallelEnv(2, parts.one_lane, mp_start_method="fork"),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        torch.multiprocessing.set_start_method("fork", force=True)
        return partial(_first_reset, recipe)

    def time_start(self, *_: str) -> TensorDictBase:
        return self.call()


def _gym_with_workers() -> Any:
    env = envs.GymEnv("Pendulum-v1", num_workers=2)
    if not isinstance(env, envs.ParallelEnv):
        raise NotImplementedError("API absent: GymEnv(num_workers=)")
    return env


def _forking(env: Any) -> Call:
    take, put = env.__class__.__getitem__, env.__class__.__setitem__
    env.reset()

    def fork() -> TensorDictBase:
        put(env, slice(0, 1), part := take(env, slice(0, 1)))
        return part.rand_step(part.reset())

    return fork


class Index(Family):
    """One lane taken out of an env, put back, and stepped by itself, as a search does."""

    recipes = Recipes(
        {
            "HopperEnv": lambda: envs.HopperEnv(backend="mujoco"),
            "SatelliteEnv": lambda: envs.SatelliteEnv(backend="mujoco"),
            "SerialEnv": lambda: envs.SerialEnv(LANES, partial(envs.HopperEnv, backend="mujoco")),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        self.cleanup.callback((env := recipe()).close)
        return _forking(env)

    def time_lane(self, *_: str) -> TensorDictBase:
        return self.call()
