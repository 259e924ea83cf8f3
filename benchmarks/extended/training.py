"""Whole training steps, where costs between the parts show that no case of one part sees."""

from contextlib import ExitStack
from typing import Any

import torch
from tensordict import TensorDictBase
from tensordict.nn import NormalParamExtractor, TensorDictModule, TensorDictSequential
from torchrl import data, modules, objectives
from torchrl.envs import GymEnv
from torchrl.objectives.value import GAE

from ..support import collecting, device, networks
from ..support.about import ANY_DEVICE, About
from ..support.base import Extended, extended

# Episodes of these tasks end at their time limit, so learning does not change the work.
TASKS = {"ppo": "Pendulum-v1", "sac": "Pendulum-v1", "dqn": "MountainCar-v0"}
LEARNING_RATE = 1e-4

Agent = tuple[Any, objectives.LossModule]


def _network(keys: list[str], inputs: int, key: str, outputs: int, env: GymEnv) -> TensorDictModule:
    return TensorDictModule(networks.mlp(inputs, outputs, 2, env.device), keys, [key])


def _actor(env: GymEnv) -> Any:
    split = TensorDictModule(NormalParamExtractor(), ["param"], ["loc", "scale"])
    return modules.ProbabilisticActor(
        TensorDictSequential(_network(["observation"], 3, "param", 2, env), split),
        in_keys=["loc", "scale"],
        spec=env.action_spec,
        distribution_class=modules.TanhNormal,
        distribution_kwargs={"low": -2.0, "high": 2.0},
        return_log_prob=True,
    )


def _ppo(env: GymEnv) -> Agent:
    actor, critic = _actor(env), _network(["observation"], 3, "state_value", 1, env)
    return actor, objectives.ClipPPOLoss(actor, critic, normalize_advantage=False)


def _sac(env: GymEnv) -> Agent:
    actor = _actor(env)
    critic = _network(["observation", "action"], 4, "state_action_value", 1, env)
    return actor, objectives.SACLoss(actor, critic, action_spec=env.action_spec, num_qvalue_nets=2)


def _dqn(env: GymEnv) -> Agent:
    values = modules.QValueActor(networks.mlp(2, 3, 2, env.device), spec=env.action_spec)
    # Always exploring: a policy that learned to reach the goal would end episodes early.
    explore = modules.EGreedyModule(env.action_spec, eps_init=1.0, eps_end=1.0).to(env.device)
    loss = objectives.DQNLoss(values, action_space="one-hot", delay_value=True)
    return TensorDictSequential(values, explore), loss


class Learner:
    """Each step collects an episode, stores it, and makes `updates` updates on sampled batches."""

    def __init__(self, algorithm: str, frames: int, updates: int, cleanup: ExitStack) -> None:
        where = device.start()
        env = GymEnv(TASKS[algorithm], max_episode_steps=frames, device=where)
        policy, self.loss = {"ppo": _ppo, "sac": _sac, "dqn": _dqn}[algorithm](env)
        self.optimizer = torch.optim.Adam(self.loss.parameters(), lr=LEARNING_RATE)
        self.updates, self.advantage, self.targets = updates, None, None
        if algorithm == "ppo":
            critic = self.loss.critic_network
            self.advantage = GAE(value_network=critic, gamma=0.99, lmbda=0.95, device=where)
        else:
            self.targets = objectives.SoftUpdate(self.loss, tau=0.005)
        self.buffer = data.TensorDictReplayBuffer(
            storage=data.LazyTensorStorage(frames * (1 if self.advantage else 50), device=where),
            sampler=data.SamplerWithoutReplacement() if self.advantage else data.RandomSampler(),
            batch_size=frames // updates if self.advantage else 128,
        )
        self.collector = collecting.single(env, frames, cleanup, policy, device=where)
        self.batches = iter(self.collector)
        self.step()

    def step(self) -> TensorDictBase:
        batch = next(self.batches)
        if self.advantage:
            with torch.no_grad():
                self.advantage(batch)
        self.buffer.extend(batch)
        for _ in range(self.updates):
            losses = self.loss(self.buffer.sample())
            total: Any = sum(value for key, value in losses.items() if key.startswith("loss"))
            self.optimizer.zero_grad()
            total.backward()
            self.optimizer.step()
            if self.targets:
                self.targets.step()
        self.collector.update_policy_weights_()
        return device.finished(losses)


class Step(Extended):
    """200 frames collected and stored, then 4 updates with targets: what a training run repeats."""

    params = (list(TASKS),)
    param_names = ("algorithm",)

    def about(self, algorithm: str) -> About:
        return extended(devices=ANY_DEVICE)

    def setup(self, algorithm: str) -> None:
        self.learner = Learner(algorithm, 200, 4, self.cleanup)

    def time_step(self, *_: str) -> TensorDictBase:
        return self.learner.step()
