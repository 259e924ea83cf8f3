"""World models, for the model-based losses, envs and planners."""

from typing import Any

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl import data, modules

from . import parts
from .parts import ACT, LANES, OBS, STEPS, net
from .recipes import api

LATENT, BINS, CLASSES = 32, 51, 4
STATE = ["state", "belief"]
NEXT_STATE = [("next", "state"), ("next", "belief")]
SIZES = {"hidden_dim": LATENT, "rnn_hidden_dim": LATENT}
CATEGORIES = {"num_categoricals": LATENT // CLASSES, "num_classes": CLASSES, **SIZES}


def plain(reward_bins: int = 1) -> Any:
    return modules.WorldModel(
        net(["observation"], OBS, "latent", LATENT),
        net(["latent", "action"], LATENT + ACT, ("next", "latent"), LATENT),
        net([("next", "latent")], LATENT, ("next", "reward"), reward_bins),
    )


def prior(third: bool) -> Any:
    if third:
        return api("modules.models").RSSMPriorV3(action_shape=(ACT,), action_dim=ACT, **CATEGORIES)
    return modules.RSSMPrior(parts.bounded(), state_dim=LATENT, action_dim=ACT, **SIZES)


def posterior(third: bool) -> Any:
    if third:
        return api("modules.models").RSSMPosteriorV3(obs_embed_dim=LATENT, **CATEGORIES)
    return modules.RSSMPosterior(state_dim=LATENT, obs_embed_dim=LATENT, **SIZES)


def rollout(third: bool) -> Any:
    """Of the third Dreamer, or of the first."""
    facts = ["logits"] if third else ["mean", "std"]
    before, after = (
        [("next", f"{side}_{fact}") for fact in facts] for side in ("prior", "posterior")
    )
    seen = [("next", "belief"), ("next", "encoded_latents")]
    return (api("modules.models").RSSMRolloutV3 if third else modules.RSSMRollout)(
        TensorDictModule(prior(third), [*STATE, "action"], [*before, *NEXT_STATE]),
        TensorDictModule(posterior(third), seen, [*after, ("next", "state")]),
    )


def sequences() -> TensorDict:
    batch = parts.steps(LANES, STEPS).update(parts.randn(LANES, STEPS, state=LATENT, belief=LATENT))
    batch["next"].update(parts.randn(LANES, STEPS, encoded_latents=LATENT, pixels=OBS))
    return batch


def learner(third: bool) -> Any:
    core = TensorDictSequential(
        rollout(third), net(NEXT_STATE, 2 * LATENT, ("next", "reco_pixels"), OBS)
    )
    if not third:
        return TensorDictSequential(core, net(NEXT_STATE, 2 * LATENT, ("next", "reward"), 1))
    logits = ("next", "reward_logits")
    decode = TensorDictModule(modules.SymExpTwoHot(BINS), [logits], [("next", "reward")])
    return TensorDictSequential(core, net(NEXT_STATE, 2 * LATENT, logits, BINS), decode)


def dream(third: bool) -> Any:
    unused = ["_"] if third else ["_", "_"]
    model = modules.WorldModelWrapper(
        TensorDictModule(prior(third), [*STATE, "action"], [*unused, *STATE]),
        net(STATE, 2 * LATENT, "reward", 1),
    )
    env = api("envs.model_based.dreamer").DreamerEnv(model, (LATENT,), (LATENT,))
    specs = data.Composite({key: data.Unbounded(LATENT) for key in STATE})
    env.observation_spec, env.state_spec = specs, specs.clone()
    env.action_spec, env.reward_spec = parts.bounded(), data.Unbounded(1)
    return env


def critic() -> TensorDictModule:
    return net(STATE, 2 * LATENT, "state_value", 1)


def actor() -> Any:
    return parts.actor(tuple(STATE), 2 * LATENT)


def q_ensemble() -> Any:
    heads = [parts.mlp(LATENT + ACT, BINS) for _ in range(5)]
    return modules.TdMpc2QEnsemble(heads, num_bins=BINS, vmin=-10.0, vmax=10.0)


def latents() -> TensorDict:
    return parts.randn(parts.BATCH, latent=LATENT).set("action", torch.zeros(parts.BATCH, ACT))
