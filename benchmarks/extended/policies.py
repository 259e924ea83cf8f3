"""Actors, exploration modules, planners, and the networks under them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from tensordict import NonTensorStack, TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule
from torchrl import data, envs
from torchrl import modules as nn
from torchrl.modules import models
from torchrl.objectives.value import TDLambdaEstimator

from ..support import parts, worlds
from ..support.parts import ACT, AGENTS, BATCH, LANES, OBS, STEPS, net, randn
from ..support.recipes import Call, Family, Recipes, api
from ..support.sizes import sized, sized_rows
from ..support.worlds import LATENT

SUPPORT = 51


def _acting(module: Callable[[Any], Any], discrete: bool = False, **more: Any) -> Call:
    return parts.on(module, parts.steps(LANES, discrete=discrete).update(randn(LANES, **more)))


def _shared(kind: Any, critic_keys: list[str], inputs: int) -> Any:
    trunk = net(["observation"], OBS, "hidden", 64)
    return kind(trunk, parts.actor(("hidden",), 64), net(critic_keys, inputs, "value", 1))


def _remembering(kind: Any, **options: Any) -> Any:
    return kind(input_size=OBS, hidden_size=64, in_key="observation", out_key="memory", **options)


def _over_time(module: Any) -> Call:
    return parts.on(
        nn.set_recurrent_mode(True)(module.forward), parts.steps(LANES, sized(4 * STEPS, "steps"))
    )


def _chunked() -> Call:
    chunk = TensorDictModule(nn.MLP(OBS, (8, ACT), num_cells=[64]), ["observation"], ["action"])
    actor, state = nn.MultiStepActorWrapper(chunk, n_steps=8), randn(LANES, observation=OBS)
    actor(state.set("is_init", torch.ones(LANES, 1, dtype=torch.bool)))["is_init"].zero_()
    return lambda: [actor(state.exclude("action", inplace=True)) for _ in range(8)]


def _vla(**options: Any) -> Call:
    seen = {"image": torch.zeros(4, 3, 32, 32, dtype=torch.uint8), "state": torch.zeros(4, 8)}
    batch = TensorDict({"observation": seen, "language_instruction": NonTensorStack(*"abcd")}, [4])
    return parts.on(api("modules.vla").TinyVLA(action_dim=ACT, chunk_size=8, **options), batch)


def _score(name: str, **options: Any) -> Call:
    counts = {
        key: 1 + torch.rand(LANES, 32)
        for key in ("win_count", "visits", "prior_prob", "sum_squared_rewards")
    }
    node = TensorDict(counts | {"total_visits": counts["visits"].sum(-1)}, [LANES])
    node["num_actions"] = torch.full((LANES,), 32)
    return parts.on(getattr(api("modules.mcts"), name)(**options), node)


def _plan(make: Callable[[Any], Any]) -> Call:
    env = worlds.dream(False)
    return parts.on(make(env), env.reset())


def _groups() -> Call:
    keys = {name: ((name, "observation"), (name, "state_value")) for name in ("red", "blue")}
    specs = {
        name: models.CrossCriticGroupSpec(obs_dim=OBS, n_agents=AGENTS, obs_key=a, value_key=b)
        for name, (a, b) in keys.items()
    }
    batch = TensorDict({name: randn(BATCH, observation=(AGENTS, OBS)) for name in keys}, [BATCH])
    return parts.on(models.CrossGroupCritic(specs), batch)


class Act(Family):
    """One call of a tensordict module without gradients, as a collector makes for 16 lanes."""

    recipes = Recipes(
        {
            "Actor": lambda: _acting(
                nn.Actor(parts.mlp(OBS, ACT), spec=parts.bounded(), safe=True)
            ),
            "ActorCriticOperator": lambda: _acting(
                _shared(nn.ActorCriticOperator, ["hidden", "action"], 64 + ACT)
            ),
            "ActorCriticWrapper": lambda: _acting(
                nn.ActorCriticWrapper(parts.actor(), parts.value())
            ),
            "ActorValueOperator": lambda: _acting(_shared(nn.ActorValueOperator, ["hidden"], 64)),
            "AdditiveGaussianModule": lambda: _acting(nn.AdditiveGaussianModule(parts.bounded())),
            "CEMPlanner": lambda: _plan(lambda env: nn.CEMPlanner(env, 5, 3, 64, 8)),
            "ConsistentDropoutModule": lambda: _acting(
                nn.ConsistentDropoutModule(0.1, "observation")
            ),
            "CrossGroupCritic": lambda: _groups(),
            "DiffusionActor": lambda: _acting(nn.DiffusionActor(ACT, OBS, num_steps=10)),
            "DistributionalQValueActor": lambda: _acting(
                nn.DistributionalQValueActor(
                    nn.MLP(OBS, (SUPPORT, ACT), num_cells=[64]),
                    torch.linspace(-10, 10, SUPPORT),
                    spec=data.OneHot(ACT),
                )
            ),
            "DreamerV3DiscreteActor": lambda: _acting(
                nn.DreamerV3DiscreteActor(2 * LATENT, ACT, depth=2, num_cells=64),
                state=LATENT,
                belief=LATENT,
            ),
            "EGreedyModule": lambda: _acting(nn.EGreedyModule(data.OneHot(ACT)), discrete=True),
            "EXP3Score": lambda: _score("EXP3Score"),
            "FlowMatchingPolicy": lambda: _acting(
                nn.FlowMatchingPolicy(parts.mlp(OBS + ACT + 1, ACT), ACT)
            ),
            "GRUModule": lambda: _acting(_remembering(nn.GRUModule)),
            "GRUModule python": lambda: _over_time(_remembering(nn.GRUModule, python_based=True)),
            "GRUModule sequence": lambda: _over_time(_remembering(nn.GRUModule)),
            "LSTMModule": lambda: _acting(_remembering(nn.LSTMModule)),
            "LSTMModule python": lambda: _over_time(_remembering(nn.LSTMModule, python_based=True)),
            "LSTMModule sequence": lambda: _over_time(_remembering(nn.LSTMModule)),
            "MPPIPlanner": lambda: _plan(
                lambda env: nn.MPPIPlanner(
                    env,
                    TDLambdaEstimator(gamma=0.99, lmbda=0.95, value_network=worlds.critic()),
                    1.0,
                    5,
                    3,
                    64,
                    8,
                )
            ),
            "MultiStepActorWrapper": lambda: _chunked(),
            "OneStepPolicy": lambda: _acting(nn.OneStepPolicy(parts.mlp(OBS + ACT, ACT), ACT)),
            "OrnsteinUhlenbeckProcessModule": lambda: _acting(
                nn.OrnsteinUhlenbeckProcessModule(parts.bounded())
            ),
            "PUCTScore": lambda: _score("PUCTScore", c=1.5),
            "ProbabilisticActor": lambda: _acting(parts.actor()),
            "QValueActor": lambda: _acting(parts.q_actor()),
            "QValueModule": lambda: _acting(nn.QValueModule("categorical"), action_value=ACT),
            "RSSMRollout": lambda: parts.on(worlds.rollout(False), worlds.sequences()),
            "RSSMRolloutV3": lambda: parts.on(worlds.rollout(True), worlds.sequences()),
            "RSSMStateEstimatorV3": lambda: _acting(
                nn.RSSMStateEstimatorV3(worlds.prior(True), worlds.posterior(True)),
                state=LATENT,
                belief=LATENT,
                previous_action=ACT,
                encoded_latents=LATENT,
            ),
            "SafeModule": lambda: _acting(
                nn.SafeModule(torch.nn.Identity(), ["big"], ["action"], parts.bounded(), safe=True),
                big=ACT,
            ),
            "TanhModule": lambda: _acting(nn.TanhModule(["action"], low=-2.0, high=2.0)),
            "TdMpc2QEnsemble": lambda: parts.on(worlds.q_ensemble(), worlds.latents()),
            "TinyVLA": lambda: _vla(),
            "TinyVLA tokens": lambda: _vla(action_head="tokens"),
            "TransformerModule sequence": lambda: _over_time(
                _remembering(nn.TransformerModule, num_heads=4, max_seq_len=64)
            ),
            "UCB1TunedScore": lambda: _score("UCB1TunedScore"),
            "UCBScore": lambda: _score("UCBScore", c=1.5),
            "ValueOperator": lambda: _acting(nn.ValueOperator(parts.mlp(OBS, 1))),
            "VmapModule": lambda: _acting(nn.VmapModule(parts.policy(), 0)),
            "WorldModel": lambda: _acting(worlds.plain()),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        exploring = envs.set_exploration_type(envs.ExplorationType.RANDOM)
        return torch.no_grad()(exploring(recipe()))

    def time_call(self, *_: str) -> TensorDictBase:
        return self.call()


def _fed(module: Callable[..., Any], *shapes: tuple[int, ...]) -> Call:
    return partial(module, *(torch.rand(sized_rows(shape)) for shape in shapes))


def _normalizing(norm: Any) -> Call:
    return _fed(lambda x: norm.update(x) or norm.denormalize(norm.normalize(x)), (4096, 1))


def _there_and_back(transform: Any) -> Call:
    return _fed(lambda values: transform.inverse(transform(values)), (4096, 1))


ROWS, ACTIONS, IMAGES = (BATCH, OBS), (BATCH, ACT), (4, 3, 64, 64)
TEAMS = (BATCH, AGENTS, OBS)


class Forward(Family):
    """A network's forward pass, with gradients, on 256 rows or 4 images."""

    recipes = Recipes(
        {
            "BatchRenorm1d": lambda: _fed(nn.BatchRenorm1d(OBS), ROWS),
            "ComposeValueTransform": lambda: _there_and_back(
                nn.ComposeValueTransform(
                    nn.IdentityValueTransform(),
                    nn.SymLogValueTransform(),
                    nn.SignedHyperbolicValueTransform(),
                )
            ),
            "Conv3dNet": lambda: _fed(
                nn.Conv3dNet(3, num_cells=[8, 8], strides=2), (4, 3, 8, 32, 32)
            ),
            "ConvNet": lambda: _fed(nn.ConvNet(3, num_cells=[16, 16], strides=2), IMAGES),
            "DdpgCnnActor": lambda: _fed(nn.DdpgCnnActor(ACT), IMAGES),
            "DdpgCnnQNet": lambda: _fed(nn.DdpgCnnQNet(), IMAGES, (4, ACT)),
            "DdpgMlpActor": lambda: _fed(nn.DdpgMlpActor(ACT), ROWS),
            "DdpgMlpQNet": lambda: _fed(nn.DdpgMlpQNet(), ROWS, ACTIONS),
            "DreamerActor": lambda: _fed(nn.DreamerActor(ACT), ROWS, ROWS),
            "DreamerV3BlockGRUCell": lambda: _fed(
                models.DreamerV3BlockGRUCell(OBS, 128, projection_size=64), ROWS, (BATCH, 128)
            ),
            "DreamerV3ImageDecoder": lambda: _fed(
                models.DreamerV3ImageDecoder(128, depth=8), (4, 128)
            ),
            "DreamerV3ImageEncoder": lambda: _fed(models.DreamerV3ImageEncoder(depth=8), IMAGES),
            "DreamerV3MLP": lambda: _fed(models.DreamerV3MLP(OBS, ACT, num_cells=128), ROWS),
            "DuelingCnnDQNet": lambda: _fed(nn.DuelingCnnDQNet(ACT), IMAGES),
            "DuelingMlpDQNet": lambda: _fed(models.DuelingMlpDQNet(ACT), ROWS),
            "GRU": lambda: _fed(nn.GRU(OBS, 64), (LANES, STEPS, OBS)),
            "GRUCell": lambda: _fed(nn.GRUCell(OBS, 64), ROWS),
            "LSTM": lambda: _fed(nn.LSTM(OBS, 64), (LANES, STEPS, OBS)),
            "LSTMCell": lambda: _fed(nn.LSTMCell(OBS, 64), ROWS),
            "MLP": lambda: _fed(parts.mlp(OBS + ACT, 1), ROWS, ACTIONS),
            "MultiAgentConvNet": lambda: _fed(
                nn.MultiAgentConvNet(AGENTS, False, True, in_features=3), (4, AGENTS, 3, 32, 32)
            ),
            "MultiAgentMLP": lambda: _fed(
                nn.MultiAgentMLP(OBS, ACT, AGENTS, centralized=False, share_params=False), TEAMS
            ),
            "MultiAgentMLP centralized": lambda: _fed(
                nn.MultiAgentMLP(OBS, 1, AGENTS, centralized=True, share_params=True), TEAMS
            ),
            "NoisyLazyLinear": lambda: _fed(nn.NoisyLazyLinear(256), ROWS),
            "NoisyLinear": lambda: _fed(nn.NoisyLinear(256, 256), (BATCH, 256)),
            "ObsDecoder": lambda: _fed(nn.ObsDecoder(8), (4, OBS), (4, OBS)),
            "ObsEncoder": lambda: _fed(nn.ObsEncoder(8), IMAGES),
            "PercentileValueNorm": lambda: _normalizing(nn.PercentileValueNorm()),
            "PopArtValueNorm": lambda: _normalizing(nn.PopArtValueNorm()),
            "QMixer": lambda: _fed(nn.QMixer((OBS,), 32, AGENTS, "cpu"), (BATCH, AGENTS, 1), ROWS),
            "RBFController": lambda: partial(
                models.RBFController(4, 1, 1.0),
                torch.rand(LANES, 4),
                torch.eye(4).expand(LANES, 4, 4),
            ),
            "RunningValueNorm": lambda: _normalizing(nn.RunningValueNorm()),
            "SimplicialNormalization": lambda: _fed(
                models.SimplicialNormalization(8), (BATCH, 512)
            ),
            "SymExpTwoHot": lambda: _fed(nn.SymExpTwoHot(255), (BATCH, 255)),
            "VDNMixer": lambda: _fed(nn.VDNMixer(AGENTS, "cpu"), (BATCH, AGENTS, 1)),
            "gSDEModule": lambda: _fed(
                envs.set_exploration_type(envs.ExplorationType.RANDOM)(
                    api("modules.models.exploration").gSDEModule(ACT, OBS).forward
                ),
                ACTIONS,
                ROWS,
                (BATCH, ACT, OBS),
            ),
        }
    )

    def time_forward(self, *_: str) -> Any:
        return self.call()
