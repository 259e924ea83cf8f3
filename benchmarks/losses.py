"""Loss modules on small networks: the forward pass, alone or with its backward pass.

Settings that decide the amount of work are passed even where they are today's defaults.
"""

from abc import ABC, abstractmethod
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import InteractionType
from torchrl import data, objectives
from torchrl.modules import QValueActor
from torchrl.objectives import deprecated
from torchrl.objectives.value import GAE

from .support import batches, compat, compiling, device, networks
from .support.about import ANY_DEVICE, About
from .support.sizes import Size, warm_ups
from .support.versions import WorkVersion

Built = tuple[objectives.LossModule, TensorDict]

COMPILE_MODES = {"compiled": "default", "reduce-overhead": "reduce-overhead"}
WARM_UP_CALLS = 3


class Loss(ABC):
    params = (["eager", "compiled", "reduce-overhead"], ["forward", "backward"])
    param_names = ("mode", "pass")
    version = WorkVersion()
    size = Size()
    timeout = compiling.TIMEOUT

    def about(self, mode: str, passes: str) -> About:
        family = type(self).__name__.lower().replace("deprecated", "_deprec")
        compiled = {"eager": False, "compiled": True}.get(mode, mode)
        ids = [f"test_{family}_speed[{compiled}-{'backward' if passes == 'backward' else None}]"]
        if (mode, passes) == ("eager", "forward"):
            ids.append(f"test_{family}_speed")
        devices = ["cuda"] if mode == "reduce-overhead" else ANY_DEVICE
        broken = "upstream skips it on a GPU, where it fails" * (family == "redq")
        if (mode, passes) == ("reduce-overhead", "backward"):
            broken = "upstream skips reduce-overhead with backward, which crashes"
        return About(ids, "core" if mode == "eager" else "compiled", devices, cuda_skip=broken)

    @abstractmethod
    def build(self, where: torch.device) -> Built:
        """The loss module and the batch that it is called on."""

    def setup(self, mode: str, passes: str) -> None:
        if mode == "reduce-overhead":
            device.require_cuda("reduce-overhead, which replays CUDA graphs,")
        self.backward = {"forward": False, "backward": True}[passes]
        self.loss, self.batch = self.build(device.start())
        self.weights = list(self.loss.parameters())
        # Some losses write into the batch, so the first call sees another input than the rest.
        self.loss(self.batch)
        if mode != "eager":
            self.loss = compiling.whole_graph(self.loss, COMPILE_MODES[mode])
        for _ in range(warm_ups(WARM_UP_CALLS)):
            self.time_loss()

    def time_loss(self, *_: str) -> TensorDictBase:
        losses = self.loss(self.batch)
        if self.backward:
            for weight in self.weights:
                weight.grad = None
            total: Any = sum(value for key, value in losses.items() if key.startswith("loss"))
            total.backward()
        return device.finished(losses)


def _actor_and_q(where: torch.device, **sampling: Any) -> tuple[Any, Any, TensorDict]:
    shared = networks.trunk(where)
    actor = networks.stochastic_actor(shared, where, **sampling)
    q_network = networks.q_network(shared, where)
    batch = batches.transitions(where)
    q_network(actor(batch.clone()))
    return actor, q_network, batch


def _off_policy(
    loss_class: Any, where: torch.device, return_log_prob: bool = False, **settings: Any
) -> Built:
    actor, q_network, batch = _actor_and_q(where, return_log_prob=return_log_prob)
    spec = compat.renamed(data, "Unbounded", "UnboundedContinuousTensorSpec")(
        shape=(networks.ACTIONS,)
    )
    return loss_class(actor, q_network, action_spec=spec, **settings), batch


def _on_policy(loss_class: Any, where: torch.device, **settings: Any) -> Built:
    shared = networks.trunk(where)
    actor = networks.stochastic_actor(shared, where)
    critic = networks.v_network(shared, where)
    batch = batches.trajectories(where)
    critic(actor(batch.clone()))
    loss = loss_class(actor, critic, **settings)  # their names have changed
    compat.name_log_prob(batch, loss)
    GAE(value_network=critic, gamma=0.99, lmbda=0.95, shifted=True, device=where)(batch)
    return loss, batch.detach()


class DQN(Loss):
    """`DQNLoss` with a target network, on 128 transitions."""

    def build(self, where: torch.device) -> Built:
        values = networks.mlp(networks.OBSERVATIONS, networks.ACTIONS, 3, where)
        actor = QValueActor(values, in_keys=["obs"], action_space="one-hot")
        single = compat.accepted(objectives.DQNLoss, double_dqn=False)
        loss = objectives.DQNLoss(
            value_network=actor, action_space="one-hot", delay_value=True, **single
        )
        return loss, batches.discrete_transitions(where)


class DDPG(Loss):
    """`DDPGLoss` with a target value network, on 128 transitions."""

    def build(self, where: torch.device) -> Built:
        actor = networks.deterministic_actor(networks.trunk(where), where)
        value = networks.q_head(where)
        # The value head reads `hidden`, which the actor leaves in the batch.
        with torch.no_grad():
            batch = value(actor(batches.transitions(where)))
        return objectives.DDPGLoss(actor, value, delay_actor=False, delay_value=True), batch


class SAC(Loss):
    """`SACLoss` with 2 Q networks and a learned temperature, on 128 transitions."""

    def build(self, where: torch.device) -> Built:
        return _off_policy(objectives.SACLoss, where, num_qvalue_nets=2, fixed_alpha=False)


class REDQ(Loss):
    """`REDQLoss` with 10 Q networks, 2 of them sampled, on 128 transitions."""

    def build(self, where: torch.device) -> Built:
        return _off_policy(
            objectives.REDQLoss, where, return_log_prob=True, num_qvalue_nets=10, sub_sample_len=2
        )


class REDQDeprecated(Loss):
    """`REDQLoss_deprecated` with 10 Q networks, 2 of them sampled, on 128 transitions."""

    def build(self, where: torch.device) -> Built:
        if not hasattr(deprecated, "REDQLoss_deprecated"):
            raise NotImplementedError("API absent: REDQLoss_deprecated")
        loss_class = deprecated.REDQLoss_deprecated
        return _off_policy(
            loss_class, where, return_log_prob=True, num_qvalue_nets=10, sub_sample_len=2
        )


class TD3(Loss):
    """`TD3Loss` with 2 Q networks, on 128 transitions."""

    def build(self, where: torch.device) -> Built:
        deterministic = compat.renamed(InteractionType, "DETERMINISTIC", "MODE")
        actor, q_network, batch = _actor_and_q(
            where, return_log_prob=True, default_interaction_type=deterministic
        )
        bounded = compat.renamed(data, "Bounded", "BoundedTensorSpec")
        spec = bounded(low=-1, high=1, shape=(networks.ACTIONS,))
        return objectives.TD3Loss(actor, q_network, action_spec=spec, num_qvalue_nets=2), batch


class CQL(Loss):
    """`CQLLoss` with 10 random actions and no Lagrange term, on 128 transitions."""

    def build(self, where: torch.device) -> Built:
        return _off_policy(objectives.CQLLoss, where, num_random=10, with_lagrange=False)


class A2C(Loss):
    """`A2CLoss` with an entropy bonus, on 128 trajectories of 10 steps with ready advantages."""

    def build(self, where: torch.device) -> Built:
        return _on_policy(objectives.A2CLoss, where, entropy_bonus=True, samples_mc_entropy=1)


class PPO(Loss):
    """`ClipPPOLoss` with entropy bonus, on 128 trajectories of 10 steps with ready advantages."""

    def build(self, where: torch.device) -> Built:
        return _on_policy(
            objectives.ClipPPOLoss, where, entropy_bonus=True, normalize_advantage=False
        )


class Reinforce(Loss):
    """`ReinforceLoss`, on 128 trajectories of 10 steps with ready advantages."""

    def build(self, where: torch.device) -> Built:
        return _on_policy(objectives.ReinforceLoss, where, delay_value=False)


class IQL(Loss):
    """`IQLLoss` with 2 Q networks and a value network, on 128 trajectories of 10 steps."""

    def build(self, where: torch.device) -> Built:
        shared = networks.trunk(where)
        actor = networks.stochastic_actor(shared, where)
        q_network = networks.q_network(shared, where)
        v_network = networks.v_network(shared, where)
        batch = batches.trajectories(where)
        v_network(q_network(actor(batch.clone())))
        loss = objectives.IQLLoss(
            actor_network=actor,
            qvalue_network=q_network,
            value_network=v_network,
            num_qvalue_nets=2,
        )
        return loss, batch
