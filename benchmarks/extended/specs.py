"""Specs, which envs, transforms and safe modules call on every step or while they are built."""

from typing import Any

import torch
from tensordict import TensorDictBase
from torchrl import data

from ..support.parts import ACT, LANES, OBS
from ..support.recipes import Call, Family, Recipes
from ..support.sizes import sized


def _composite(width: int = OBS) -> Any:
    leaves = {
        f"sensor{number}": data.Bounded(-1, 1, (LANES, width)) for number in range(sized(8, "keys"))
    }
    agents = data.Composite(choice=data.Categorical(ACT, (LANES,)), shape=(LANES,))
    return data.Composite(leaves, agents=agents, shape=(LANES,))


def _raw(value: Any) -> Any:
    """As a simulator would give it."""
    if isinstance(value, TensorDictBase):
        return {key: _raw(item) for key, item in value.items()}
    return value.numpy()


class Spec(Family):
    """One operation on a spec of 16 lanes. A composite one has nine leaves."""

    variants = {"operation": ["rand", "project", "is_in", "encode", "clone", "stack"]}
    recipes = Recipes(
        {
            "Binary": lambda: data.Binary(ACT, (LANES, ACT)),
            "Bounded": lambda: data.Bounded(-1, 1, (LANES, ACT)),
            "Categorical": lambda: data.Categorical(ACT, (LANES,)),
            "Composite": lambda: _composite(),
            "MultiCategorical": lambda: data.MultiCategorical([3, 4, 5], (LANES, 3)),
            "OneHot": lambda: data.OneHot(ACT, (LANES, ACT)),
            "Unbounded": lambda: data.Unbounded((LANES, OBS)),
        }
    )

    def prepare(self, recipe: Any, *variant: Any) -> Call:
        spec = recipe()
        inside, others = spec.rand(), [spec.clone() for _ in range(4)]
        outside = inside * 3 if isinstance(spec, data.Bounded | data.Categorical) else inside
        raw = _raw(inside.int().argmax(-1) if isinstance(spec, data.OneHot) else inside)
        return {
            "rand": spec.rand,
            "project": lambda: spec.project(outside),
            "is_in": lambda: spec.is_in(inside),
            "encode": lambda: spec.encode(raw),
            "clone": spec.clone,
            "stack": lambda: torch.stack(others),
        }[variant[0]]

    def time_call(self, *_: str) -> Any:
        return self.call()


class Draw(Family):
    """A random value and a check of it, for the rarer specs."""

    recipes = Recipes(
        {
            "BoundedDiscrete": lambda: data.Bounded(0, 255, (LANES, OBS), dtype=torch.int64),
            "Choice": lambda: data.Choice([data.Bounded(n, n + 1, (ACT,)) for n in range(4)]),
            "MultiOneHot": lambda: data.MultiOneHot([3, 4, 5], (LANES, 12)),
            "NonTensor": lambda: data.NonTensor((LANES,), example_data="text"),
            "Stacked": lambda: torch.stack([data.Bounded(-n, n, (ACT,)) for n in range(1, 5)]),
            "StackedComposite": lambda: torch.stack([_composite(width) for width in (4, 8)]),
            "UnboundedDiscrete": lambda: data.Unbounded((LANES, OBS), dtype=torch.int64),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        spec = recipe()
        return lambda: spec.is_in(spec.rand())

    def time_draw(self, *_: str) -> bool:
        return self.call()
