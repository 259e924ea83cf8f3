"""The envs, networks and data that recipes are made of, at the sizes of a small training run."""

from collections.abc import Callable
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import NormalParamExtractor, TensorDictModule
from torchrl import data, modules

from .idle_envs import Idle

OBS, ACT, HIDDEN = 24, 6, 64
BATCH, STEPS, LANES, AGENTS = 256, 16, 16, 4


class Sensors(Idle):
    """The same readings each step, in each lane."""

    def __init__(
        self, lanes: tuple[int, ...] = (LANES,), action: Any = None, **readings: torch.Tensor
    ) -> None:
        super().__init__("cpu", lanes)
        readings = readings or {"observation": torch.randn(OBS), "velocity": torch.randn(OBS)}
        self.readings = {key: value.expand(*lanes, *value.shape) for key, value in readings.items()}
        specs = {key: data.Unbounded(v.shape, dtype=v.dtype) for key, v in self.readings.items()}
        self.observation_spec = data.Composite(specs, shape=lanes)
        action = bounded() if action is None else action
        self.action_spec = action.expand(*lanes, *action.shape)

    def _observe(self, before: TensorDictBase | None) -> dict[str, Any]:
        return dict(self.readings)


def one_lane() -> Sensors:
    return Sensors(())


def bounded(size: int = ACT) -> Any:
    return data.Bounded(-1, 1, (size,))


def mlp(inputs: int, outputs: int) -> Any:
    return modules.MLP(inputs, outputs, num_cells=[HIDDEN, HIDDEN])


def net(keys: list[Any], inputs: int, key: Any, outputs: int) -> TensorDictModule:
    return TensorDictModule(mlp(inputs, outputs), keys, [key])


def policy() -> TensorDictModule:
    return net(["observation"], OBS, "action", ACT)


def actor(
    keys: tuple[str, ...] = ("observation",), inputs: int = OBS, kind: Any = modules.TanhNormal
) -> Any:
    spread = TensorDictModule(NormalParamExtractor(), ["both"], ["loc", "scale"])
    return modules.ProbabilisticActor(
        modules.SafeSequential(net(list(keys), inputs, "both", 2 * ACT), spread),
        ["loc", "scale"],
        spec=bounded(),
        distribution_class=kind,
        return_log_prob=True,
    )


def discrete_actor() -> Any:
    return modules.ProbabilisticActor(
        net(["observation"], OBS, "logits", ACT),
        ["logits"],
        spec=data.OneHot(ACT),
        distribution_class=modules.OneHotCategorical,
    )


def q_actor() -> Any:
    return modules.QValueActor(mlp(OBS, ACT), in_keys=["observation"], spec=data.OneHot(ACT))


def q_value() -> TensorDictModule:
    return net(["observation", "action"], OBS + ACT, "state_action_value", 1)


def value() -> TensorDictModule:
    return net(["observation"], OBS, "state_value", 1)


def randn(*shape: int, **widths: Any) -> TensorDict:
    """Each key's width is a number or a shape."""
    sizes = {key: (width,) if isinstance(width, int) else width for key, width in widths.items()}
    return TensorDict({key: torch.randn(*shape, *size) for key, size in sizes.items()}, shape)


def steps(*shape: int, episode: int = STEPS, discrete: bool = False) -> TensorDict:
    """Transitions as a collector gives them. Episodes follow each other in the last dimension."""
    batch = randn(*shape, observation=OBS, velocity=OBS)
    batch["next"] = randn(*shape, observation=OBS, velocity=OBS, reward=1)
    number = torch.arange(batch.numel()).view(shape)
    last = (number % episode == episode - 1).unsqueeze(-1)
    for where, done in ((batch, torch.zeros_like(last)), (batch["next"], last)):
        where.update(
            {"done": done, "terminated": done.clone(), "truncated": torch.zeros_like(done)}
        )
    batch["is_init"] = (number % episode == 0).unsqueeze(-1)
    batch["collector", "traj_ids"] = number // episode
    batch["action"] = (
        data.OneHot(ACT, dtype=torch.int64).rand(shape)
        if discrete
        else 0.99 * bounded().rand(shape)
    )
    return batch.refine_names(..., "time") if len(shape) > 1 else batch


def on(module: Callable[[Any], Any], batch: TensorDictBase) -> Callable[[], Any]:
    """A call on a shallow copy, since modules write into their input."""
    return lambda: module(batch.copy())
