"""The losses of TD-MPC2 and DreamerV3 as wholes, and TD-MPC2's planner."""

from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl import modules, objectives

from ..support import parts, worlds
from ..support.parts import ACT, BATCH, LANES, OBS, STEPS
from ..support.recipes import Family, Recipes, api
from ..support.worlds import BINS, LATENT
from . import loss_catalogue

HORIZON = 3


def _tdmpc2() -> tuple[Any, Any, Any]:
    prior = api("modules.models.tdmpc2")._TdMpc2PolicyPrior(parts.mlp(LATENT, 2 * ACT), -10, 2)
    facts = ["action", "mean", "log_std", "entropy", "scaled_entropy"]
    return worlds.plain(BINS), TensorDictModule(prior, ["latent"], facts), worlds.q_ensemble()


def _dreamer() -> tuple[Any, TensorDict]:
    whole, critic = objectives.DreamerV3Loss, worlds.critic()
    acting = objectives.DreamerV3ActorLoss(
        worlds.actor(), critic, worlds.dream(True), imagination_horizon=5
    )
    judging = objectives.DreamerV3ValueLoss(critic, actor_loss=acting, slow_critic_regularization=1)
    objectives.SoftUpdate(judging, tau=0.02)
    modelling = objectives.DreamerV3ModelLoss(
        worlds.learner(True), num_reward_bins=BINS, global_average=True, detach_output=False
    )
    return whole(modelling, acting, judging), worlds.sequences()


def _replaying() -> Any:
    critic = TensorDictSequential(
        parts.net(worlds.STATE, 2 * LATENT, "state_value_logits", BINS),
        TensorDictModule(modules.SymExpTwoHot(BINS), ["state_value_logits"], ["state_value"]),
    )
    loss = objectives.DreamerV3ValueLoss(critic, value_loss="two_hot", num_value_bins=BINS)
    batch = worlds.sequences().update(parts.randn(LANES, STEPS, bootstrap=1))
    return parts.on(loss.replay_value_loss, batch)


class Loss(loss_catalogue.Loss):
    """A world model's whole loss on 256 sequences of 3 steps, or on 16 of 16."""

    recipes = Recipes(
        {
            "DreamerV3Loss": lambda: _dreamer(),
            "TdMpc2Loss": lambda: (
                objectives.TdMpc2Loss(*_tdmpc2(), horizon=HORIZON),
                parts.steps(BATCH, HORIZON),
            ),
        }
    )


def _planning() -> Any:
    planner = modules.TdMpc2Planner(*_tdmpc2(), horizon=HORIZON, action_dim=ACT)
    state = parts.randn(observation=OBS).set("is_init", torch.ones(1, dtype=torch.bool))
    return parts.on(planner, state.set("_tdmpc2_prev_mean", torch.zeros(HORIZON, ACT)))


class Plan(Family):
    """One action, planned over 512 imagined futures; a critic's loss on replayed sequences."""

    recipes = Recipes(
        {"DreamerV3ValueLoss replay": lambda: _replaying(), "TdMpc2Planner": lambda: _planning()}
    )

    def time_call(self, *_: str) -> TensorDictBase:
        return self.call()
