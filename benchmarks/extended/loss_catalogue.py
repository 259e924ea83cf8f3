"""The losses that the core set lacks, value estimators as modules, and target updaters."""

import re
from functools import partial
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import NormalParamExtractor, TensorDictModule, TensorDictSequential
from torchrl import data, modules
from torchrl import objectives as ob
from torchrl.objectives import multiagent, value

from ..support import parts, worlds
from ..support.parts import ACT, AGENTS, BATCH, LANES, OBS, STEPS, net, randn
from ..support.recipes import Call, Family, Recipes, api
from ..support.sizes import sized
from ..support.worlds import LATENT

TEAM = ("agents", "observation")


def _rows(discrete: bool = False, **more: Any) -> TensorDict:
    return parts.steps(sized(BATCH, "rows"), discrete=discrete).update(
        randn(sized(BATCH, "rows"), **more)
    )


def _on_policy(kind: Any, **options: Any) -> tuple[Any, TensorDict]:
    actor = parts.actor()
    with torch.no_grad():
        batch = actor(_rows(advantage=1, value_target=1, state_value=1))
    return kind(actor, parts.value(), **options), batch


def _off_policy(kind: Any, **options: Any) -> tuple[Any, TensorDict]:
    return kind(parts.actor(), parts.q_value(), **options), _rows()


def _q_values(key: str = "action_value") -> TensorDictModule:
    return net(["observation"], OBS, key, ACT)


def _distributional() -> Any:
    logits = modules.MLP(OBS, (51, ACT), num_cells=[64, 64])
    return modules.DistributionalQValueActor(
        logits, torch.linspace(-10, 10, 51), spec=data.OneHot(ACT)
    )


def _team_net(outputs: int, centralized: bool = False) -> Any:
    return modules.MultiAgentMLP(
        OBS, outputs, AGENTS, centralized=centralized, share_params=True, num_cells=64, depth=2
    )


def _team(*shape: int) -> TensorDict:
    batch = parts.steps(*shape).set("state", torch.randn(*shape, OBS))
    batch["next", "state"] = torch.randn(*shape, OBS)
    for where in (batch, batch["next"]):
        where["agents"] = randn(*shape, AGENTS, observation=OBS)
    return batch


def _team_critic() -> TensorDictModule:
    return TensorDictModule(_team_net(1, True), [TEAM], [("agents", "state_value")])


def _team_ppo(kind: Any) -> tuple[Any, TensorDict]:
    spread = [("agents", "loc"), ("agents", "scale")]
    head = torch.nn.Sequential(_team_net(2 * ACT), NormalParamExtractor())
    actor = modules.ProbabilisticActor(
        TensorDictModule(head, [TEAM], spread),
        spread,
        [("agents", "action")],
        distribution_class=modules.TanhNormal,
        return_log_prob=True,
    )
    loss = kind(actor, _team_critic())
    loss.set_keys(value=("agents", "state_value"), action=("agents", "action"))
    with torch.no_grad():
        return loss, actor(_team(LANES, STEPS))


def _qmix() -> tuple[Any, TensorDict]:
    keys = [("agents", name) for name in ("action", "action_value", "chosen_action_value")]
    choose = modules.QValueModule("categorical", keys[1], out_keys=keys)
    local = modules.SafeSequential(TensorDictModule(_team_net(ACT), [TEAM], [keys[1]]), choose)
    mixer = TensorDictModule(
        modules.QMixer((OBS,), 32, AGENTS, "cpu"), [keys[2], "state"], ["chosen_action_value"]
    )
    with torch.no_grad():
        batch = local(_team(sized(BATCH, "rows")))
    return multiagent.QMixerLoss(local, mixer, action_space="categorical"), batch


def _act() -> tuple[Any, TensorDict]:
    model = api("modules.models").ACTModel(
        OBS, ACT, STEPS, hidden_dim=64, nheads=4, num_encoder_layers=1, num_decoder_layers=1
    )
    actor = TensorDictModule(
        model, ["observation", "action_chunk"], ["action_pred", "mu", "log_var"]
    )
    batch = randn(LANES, observation=OBS, action_chunk=(STEPS, ACT))
    return ob.ACTLoss(actor), batch.set(("vla_action", "chunk"), batch["action_chunk"])


def _gail() -> tuple[Any, TensorDict]:
    judge = modules.MLP(OBS + ACT, 1, num_cells=[64, 64])
    squash = TensorDictModule(torch.sigmoid, ["raw"], ["d_logits"])
    discriminator = TensorDictSequential(
        TensorDictModule(judge, ["observation", "action"], ["raw"]), squash
    )
    return ob.GAILLoss(discriminator, use_grad_penalty=True), _rows(
        collector_observation=OBS, collector_action=ACT
    )


def _fql() -> tuple[Any, TensorDict]:
    flow = modules.FlowMatchingPolicy(parts.mlp(OBS + ACT + 1, ACT), ACT)
    return ob.FQLLoss(
        flow, modules.OneStepPolicy(parts.mlp(OBS + ACT, ACT), ACT), parts.q_value()
    ), _rows()


def _transitive() -> tuple[Any, TensorDict]:
    critic = net(["observation", "goal", "action"], 2 * OBS + ACT, "state_action_value", 1)
    batch = parts.steps(BATCH // 4, 4).select("observation", "action")
    batch["step_offset"] = torch.tensor([0, 1, 5, 3]).expand(BATCH // 4, 4)
    return ob.TransitiveQLoss(
        parts.actor(("observation", "goal"), 2 * OBS, modules.IndependentNormal), critic
    ), batch


def _preferences() -> tuple[Any, TensorDict]:
    pool = torch.nn.Sequential(torch.nn.EmbeddingBag(1000, 64), parts.mlp(64, 1))
    loss = api("objectives.llm").RewardModelLoss(TensorDictModule(pool, ["input_ids"], ["score"]))
    sides = {side: {"input_ids": torch.randint(1000, (64, 128))} for side in ("chosen", "rejected")}
    return loss, TensorDict(sides, [64])


def _pilco() -> tuple[Any, TensorDict]:
    belief = {
        "mean": torch.randn(BATCH, 4, requires_grad=True),
        "var": torch.eye(4).expand(BATCH, 4, 4),
    }
    return ob.ExponentialQuadraticCost(), TensorDict({"observation": belief}, [BATCH])


def _imagining(kind: Any, third: bool) -> Any:
    loss = kind(worlds.actor(), worlds.critic(), worlds.dream(third), imagination_horizon=5)
    loss.make_value_estimator(ob.ValueEstimators.TDLambda)
    return loss, randn(64, state=LATENT, belief=LATENT)


def _dreamt() -> TensorDict:
    return randn(LANES, STEPS, state=LATENT, belief=LATENT, lambda_target=1)


class Loss(Family):
    """A loss on 256 transitions and networks of 64 by 64, alone or with its backward pass."""

    variants = {"pass": ["forward", "backward"]}
    recipes = Recipes(
        {
            "ACTLoss": lambda: _act(),
            "BCLoss": lambda: (ob.BCLoss(parts.actor()), _rows()),
            "CrossQLoss": lambda: _off_policy(ob.CrossQLoss),
            "DTLoss": lambda: (ob.DTLoss(parts.policy()), parts.steps(LANES, STEPS)),
            "DiffusionBCLoss": lambda: (
                ob.DiffusionBCLoss(modules.DiffusionActor(ACT, OBS)),
                _rows(),
            ),
            "DiscreteCQLLoss": lambda: (
                ob.DiscreteCQLLoss(parts.q_actor(), action_space="one-hot"),
                _rows(True),
            ),
            "DiscreteIQLLoss": lambda: (
                ob.DiscreteIQLLoss(
                    parts.discrete_actor(),
                    _q_values("state_action_value"),
                    parts.value(),
                    action_space="one-hot",
                ),
                _rows(True),
            ),
            "DiscreteSACLoss": lambda: (
                ob.DiscreteSACLoss(
                    parts.discrete_actor(), _q_values(), action_space="one-hot", num_actions=ACT
                ),
                _rows(True),
            ),
            "DistributionalDQNLoss": lambda: (
                ob.DistributionalDQNLoss(_distributional(), gamma=0.99),
                _rows(True),
            ),
            "DQNLoss double": lambda: (
                ob.DQNLoss(parts.q_actor(), double_dqn=True, delay_value=True),
                _rows(True),
            ),
            "DreamerActorLoss": lambda: _imagining(ob.DreamerActorLoss, False),
            "DreamerModelLoss": lambda: (
                ob.DreamerModelLoss(worlds.learner(False), global_average=True),
                worlds.sequences(),
            ),
            "DreamerValueLoss": lambda: (ob.DreamerValueLoss(worlds.critic()), _dreamt()),
            "DreamerV3ActorLoss": lambda: _imagining(ob.DreamerV3ActorLoss, True),
            "DreamerV3ModelLoss": lambda: (
                ob.DreamerV3ModelLoss(
                    worlds.learner(True), num_reward_bins=worlds.BINS, global_average=True
                ),
                worlds.sequences(),
            ),
            "DreamerV3ValueLoss": lambda: (ob.DreamerV3ValueLoss(worlds.critic()), _dreamt()),
            "ExponentialQuadraticCost": lambda: _pilco(),
            "FQLLoss": lambda: _fql(),
            "GAILLoss": lambda: _gail(),
            "IPPOLoss": lambda: _team_ppo(multiagent.IPPOLoss),
            "KLPENPPOLoss": lambda: _on_policy(ob.KLPENPPOLoss),
            "MAPPOLoss": lambda: _team_ppo(multiagent.MAPPOLoss),
            "OnlineDTLoss": lambda: (ob.OnlineDTLoss(parts.actor()), parts.steps(LANES, STEPS)),
            "PPOLoss": lambda: _on_policy(ob.PPOLoss, normalize_advantage=True),
            "QMixerLoss": lambda: _qmix(),
            "RNDLoss": lambda: (ob.RNDLoss(parts.mlp(OBS, 64), parts.mlp(OBS, 64)), _rows()),
            "RewardModelLoss": lambda: _preferences(),
            "SACLoss with value": lambda: _off_policy(ob.SACLoss, value_network=parts.value()),
            "TD3BCLoss": lambda: (
                ob.TD3BCLoss(parts.policy(), parts.q_value(), action_spec=parts.bounded()),
                _rows(),
            ),
            "TransitiveQLoss": lambda: _transitive(),
            "WorldModelLoss": lambda: (
                ob.WorldModelLoss(worlds.plain(), losses=["reward"]),
                _rows(),
            ),
        }
    )

    def prepare(self, recipe: Any, *variant: Any) -> Call:
        loss, batch = recipe()
        backward = {"forward": False, "backward": True}[variant[0]]
        if any(re.fullmatch("target_.*_params", name) for name, _ in loss.named_children()):
            ob.SoftUpdate(loss, tau=0.005)  # without one, the loss warns on each call

        def call() -> TensorDictBase:
            found = loss(batch.copy())
            found = found[0] if isinstance(found, tuple) else found
            if backward:
                loss.zero_grad()
                terms = [term.mean() for key, term in found.items() if key.startswith("loss")]
                torch.stack(terms).sum().backward()
            return found

        return call

    def time_loss(self, *_: str) -> TensorDictBase:
        return self.call()


def _estimate(kind: Any, **options: Any) -> Call:
    estimator = kind(gamma=0.99, value_network=parts.value(), **options)
    return parts.on(estimator, parts.steps(LANES, sized(128, "steps"), episode=50))


def _vtrace() -> Call:
    actor = parts.actor()
    estimator = value.VTrace(gamma=0.99, actor_network=actor, value_network=parts.value())
    with torch.no_grad():
        return parts.on(estimator, actor(parts.steps(LANES, sized(128, "steps"), episode=50)))


def _team_gae() -> Call:
    estimator = value.MultiAgentGAE(gamma=0.99, lmbda=0.95, value_network=_team_critic())
    estimator.set_keys(value=("agents", "state_value"))
    return parts.on(estimator, _team(LANES, sized(128, "steps")))


class Estimate(Family):
    """An estimator with its value network on 16 trajectories of 128 steps, as before an epoch."""

    recipes = Recipes(
        {
            "GAE": lambda: _estimate(value.GAE, lmbda=0.95),
            "GAE looped": lambda: _estimate(value.GAE, lmbda=0.95, vectorized=False),
            "GAE shifted": lambda: _estimate(value.GAE, lmbda=0.95, shifted=True),
            "MultiAgentGAE": lambda: _team_gae(),
            "TD0Estimator": lambda: _estimate(value.TD0Estimator),
            "TD1Estimator": lambda: _estimate(value.TD1Estimator),
            "TDLambdaEstimator": lambda: _estimate(value.TDLambdaEstimator, lmbda=0.95),
            "VTrace": lambda: _vtrace(),
        }
    )

    def time_estimate(self, *_: str) -> TensorDictBase:
        return self.call()


class UpdateTarget(Family):
    """The target of ten critics moved toward them, as after each optimizer step."""

    recipes = Recipes(
        {
            "HardUpdate": lambda: partial(ob.HardUpdate, value_network_update_interval=0),
            "SoftUpdate": lambda: partial(ob.SoftUpdate, tau=0.005),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        loss = ob.SACLoss(parts.actor(), parts.q_value(), num_qvalue_nets=10)
        updater, target = recipe()(loss), loss.target_qvalue_network_params
        return lambda: updater.step() or target

    def time_update(self, *_: str) -> TensorDictBase:
        return self.call()
