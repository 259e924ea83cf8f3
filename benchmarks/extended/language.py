"""The losses that fine-tune a language model, and the choice of their answers."""

import inspect
from functools import partial
from typing import Any

import torch
from tensordict import TensorDict

from ..support import language
from ..support.recipes import Call, Family, Recipes, api
from . import loss_catalogue

GROUP = 8


def _tuning(name: str, **options: Any) -> tuple[Any, TensorDict]:
    kind, model = getattr(api("objectives.llm"), name), language.Bigrams()
    if "actor_network" not in inspect.signature(kind.__init__).parameters:
        raise NotImplementedError(f"API absent: {name}(actor_network=)")
    return kind(model, **options), language.answers(model)


class Loss(loss_catalogue.Loss):
    """A loss on 8 answers of 128 tokens from a tiny model, alone or with its backward pass."""

    recipes = Recipes(
        {
            "CISPOLoss": lambda: _tuning("CISPOLoss"),
            "DAPO": lambda: _tuning("DAPO"),
            "DistillationLoss": lambda: _tuning("DistillationLoss"),
            "GRPOLoss": lambda: _tuning("GRPOLoss", kl_to_ref_coeff=0.1),
            "SFTLoss": lambda: _tuning("SFTLoss"),
        }
    )


def _selecting(strategy: str) -> Call:
    selector = api("objectives.llm").MCAdvantageSelector(strategy)
    candidates = TensorDict({"return": (torch.arange(12) % 3 == 0).float()}, [12])
    return partial(selector.select, candidates, group_size=GROUP, keep_return_bounds=(0.1, 0.9))


class Choose(Family):
    """The choice of 8 answers of 12 to train on."""

    recipes = Recipes(
        {
            "MCAdvantageSelector balanced": lambda: _selecting("balanced"),
            "MCAdvantageSelector uniform": lambda: _selecting("uniform"),
        }
    )

    def time_select(self, *_: str) -> Any:
        return self.call()
