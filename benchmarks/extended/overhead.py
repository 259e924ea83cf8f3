"""TorchRL's time over the bare simulator's for the same steps (pytorch/rl#1247, #1325)."""

import statistics
import time
from collections.abc import Callable
from contextlib import closing

import gymnasium
from torchrl.envs import GymEnv

from ..support import collecting, device
from ..support.about import About
from ..support.base import Extended, extended

TASK = "Pendulum-v1"
STEPS = 20
ROUNDS = 60


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


class Gymnasium(Extended):
    """An episode of 20 random Pendulum steps, over gymnasium's own: what the wrapper costs."""

    params = (["step", "rollout", "collector"],)
    param_names = ("through",)
    unit = "ratio"

    def about(self, through: str) -> About:
        return extended()

    def setup(self, through: str) -> None:
        device.start_on_cpu()
        self.simulator = gymnasium.make(TASK, max_episode_steps=STEPS)
        self.cleanup.enter_context(closing(self.simulator))
        self.simulator.reset(seed=device.SEED)
        self.simulator.action_space.seed(device.SEED)
        self.env = GymEnv(TASK, max_episode_steps=STEPS)
        self.env.set_seed(device.SEED)
        if through == "collector":
            self.wrapped = iter(collecting.single(self.env, STEPS, self.cleanup)).__next__
        else:
            self.cleanup.callback(self.env.close)
            self.wrapped = {"step": self.stepped, "rollout": lambda: self.env.rollout(STEPS)}[
                through
            ]
        self.bare()
        self.wrapped()

    def bare(self) -> None:
        self.simulator.reset()
        for _ in range(STEPS):
            self.simulator.step(self.simulator.action_space.sample())

    def stepped(self) -> None:
        state = self.env.reset()
        for _ in range(STEPS):
            state = self.env.step_mdp(self.env.step(self.env.rand_action(state)))

    def track_overhead(self, *_: str) -> float:
        # Short rounds, so that both meet the same machine.
        return statistics.median(
            _seconds(self.wrapped) / _seconds(self.bare) for _ in range(ROUNDS)
        )
