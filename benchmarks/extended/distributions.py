"""Action distributions. A policy makes a new one on each call, so making it is timed too."""

from functools import partial
from typing import Any

import torch
from torchrl import modules
from torchrl.modules import distributions

from ..support.parts import ACT, BATCH
from ..support.recipes import Call, Family, Recipes
from ..support.sizes import sized


def _normal(kind: Any, **options: Any) -> Any:
    return partial(
        kind,
        0.5 * torch.randn(sized(BATCH, "rows"), ACT),
        0.1 + torch.rand(sized(BATCH, "rows"), ACT),
        **options,
    )


def _logits(kind: Any, masked: bool = False) -> Any:
    mask = {"mask": (torch.arange(18) % 3 > 0).expand(sized(BATCH, "rows"), 18)} if masked else {}
    return partial(kind, torch.randn(sized(BATCH, "rows"), 18), **mask)


class Distribution(Family):
    """A distribution over 256 actions, made and then sampled or scored."""

    variants = {"operation": ["sample", "log_prob"]}
    recipes = Recipes(
        {
            "IndependentNormal": lambda: _normal(modules.IndependentNormal),
            "LLMMaskedCategorical": lambda: partial(
                distributions.LLMMaskedCategorical,
                torch.randn(4, 32, 1000),
                torch.ones(4, 32, dtype=torch.bool),
            ),
            "MaskedCategorical": lambda: _logits(modules.MaskedCategorical, masked=True),
            "MaskedOneHotCategorical": lambda: _logits(
                modules.MaskedOneHotCategorical, masked=True
            ),
            "OneHotCategorical": lambda: _logits(modules.OneHotCategorical),
            "OneHotOrdinal": lambda: _logits(modules.OneHotOrdinal),
            "Ordinal": lambda: _logits(modules.Ordinal),
            "TanhNormal": lambda: _normal(modules.TanhNormal),
            "TanhNormal bounded": lambda: _normal(modules.TanhNormal, low=-2.0, high=3.0),
            "TruncatedNormal": lambda: _normal(modules.TruncatedNormal),
        }
    )

    def prepare(self, recipe: Any, *variant: Any) -> Call:
        make = recipe()
        drawn = make().sample()
        calls = {"sample": lambda: make().sample(), "log_prob": lambda: make().log_prob(drawn)}
        return calls[variant[0]]

    def time_call(self, *_: str) -> torch.Tensor:
        return self.call()


class Deterministic(Family):
    """A point mass over 256 actions, made and sampled. Its log-probability is infinite."""

    recipes = Recipes({"Delta": lambda: modules.Delta, "TanhDelta": lambda: modules.TanhDelta})

    def prepare(self, recipe: Any, *_: Any) -> Call:
        kind, actions = recipe(), torch.randn(sized(BATCH, "rows"), ACT)
        return lambda: kind(actions).rsample()

    def time_sample(self, *_: str) -> torch.Tensor:
        return self.call()
