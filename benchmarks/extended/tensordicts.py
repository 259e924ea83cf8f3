"""The tensordict operations that TorchRL leans on, so that a change there is seen directly."""

from functools import partial
from typing import Any

import torch
from tensordict import LazyStackedTensorDict, NonTensorData, TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential

from ..support import parts
from ..support.parts import BATCH
from ..support.recipes import Call, Family, Recipes
from ..support.sizes import sized

REWARD = ("next", "reward")


def _swap() -> Call:
    module = parts.actor()
    weights = TensorDict.from_module(module).clone()

    def swap() -> TensorDictBase:
        with weights.to_module(module):
            return weights

    return swap


def _vmap(batch: TensorDictBase) -> Call:
    return partial(
        torch.vmap(lambda part: part.set("twice", 2 * part["action"])), batch.view(16, -1)
    )


def _chain(batch: TensorDictBase) -> Call:
    links = [TensorDictModule(lambda x: x, ["action"], [f"out{n}"]) for n in range(8)]
    return parts.on(TensorDictSequential(*links), batch)


class Operation(Family):
    """One operation on 256 transitions of 14 leaves, some of them nested."""

    recipes = Recipes(
        {
            "TensorDict apply": lambda td: partial(td.apply, torch.zeros_like),
            "TensorDict cat": lambda td: partial(torch.cat, [td, td.clone()]),
            "TensorDict clone": lambda td: td.clone,
            "TensorDict consolidate": lambda td: td.consolidate,
            "TensorDict construct": lambda td: partial(
                TensorDict, td.to_dict(), [sized(BATCH, "rows")]
            ),
            "TensorDict copy": lambda td: td.copy,
            "TensorDict exclude": lambda td: partial(td.exclude, "action", REWARD),
            "TensorDict expand": lambda td: partial(td.expand, 4, sized(BATCH, "rows")),
            "TensorDict flatten_keys": lambda td: lambda: td.flatten_keys().unflatten_keys(),
            "TensorDict from_module": lambda _: partial(TensorDict.from_module, parts.actor()),
            "TensorDict gather": lambda td: partial(
                td.gather, 0, torch.randperm(sized(BATCH, "rows"))
            ),
            "TensorDict get": lambda td: partial(td.get, REWARD),
            "TensorDict index": lambda td: partial(
                td.__getitem__, torch.randperm(sized(BATCH, "rows"))
            ),
            "TensorDict keys": lambda td: lambda: list(td.keys(True, True)),
            "TensorDict lock": lambda td: lambda: td.lock_().unlock_(),
            "TensorDict reshape": lambda td: partial(td.reshape, 16, -1),
            "TensorDict select": lambda td: partial(td.select, "action", REWARD),
            "TensorDict set": lambda td: partial(td.set, REWARD, td[REWARD]),
            "TensorDict set_item": lambda td: partial(
                lambda i, rows: td.__setitem__(i, rows) or td, torch.arange(32), td[32:64].clone()
            ),
            "TensorDict split": lambda td: partial(td.split, 32),
            "TensorDict stack": lambda td: partial(torch.stack, td[:32].unbind(0)),
            "TensorDict to": lambda td: partial(td.to, "cpu"),
            "TensorDict to_module": lambda _: _swap(),
            "TensorDict unbind": lambda td: partial(td[:32].unbind, 0),
            "TensorDict update": lambda td: partial(td.clone().update, td),
            "TensorDict update_": lambda td: partial(td.clone().update_, td),
            "TensorDict vmap": lambda td: _vmap(td),
            "TensorDict where": lambda td: partial(
                td.where, torch.rand(sized(BATCH, "rows")) > 0.5, td.clone()
            ),
            "LazyStackedTensorDict contiguous": lambda td: (
                LazyStackedTensorDict(*td[:32].unbind(0)).contiguous
            ),
            "NonTensorData stack": lambda _: partial(
                torch.stack, [NonTensorData(str(n)) for n in range(32)]
            ),
            "TensorDictSequential forward": lambda td: _chain(td),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe(parts.steps(sized(BATCH, "rows")))

    def time_operation(self, *_: str) -> Any:
        return self.call()
