"""Envs that do no work and never end, so that a case times TorchRL alone."""

from abc import abstractmethod
from typing import Any

import torch
from tensordict import NonTensorData, TensorDict, TensorDictBase
from torchrl import data
from torchrl.envs import EnvBase

FRAME = (4, 84, 84)


class Idle(EnvBase):
    def __init__(self, device: Any = None, lanes: tuple[int, ...] = ()) -> None:
        super().__init__(device=device, batch_size=lanes)
        self.reward_spec = data.Unbounded((*lanes, 1))

    @abstractmethod
    def _observe(self, before: TensorDictBase | None) -> dict[str, Any]:
        """The observation after a step; with no step before it, after a reset."""

    def _answer(self, content: dict[str, Any]) -> TensorDict:
        done = torch.zeros(*self.batch_size, 1, dtype=torch.bool, device=self.device)
        flags = {"done": done, "terminated": done.clone()}
        return TensorDict(content | flags, self.batch_size, device=self.device)

    def _reset(self, tensordict: TensorDictBase | None = None, **_: Any) -> TensorDict:
        return self._answer(self._observe(None))

    def _step(self, tensordict: TensorDictBase) -> TensorDict:
        reward = torch.zeros(*self.batch_size, 1, device=self.device)
        return self._answer(self._observe(tensordict) | {"reward": reward})

    def _set_seed(self, seed: int | None) -> None:
        pass


class Payload(Idle):
    """The same tensor of zeros each step."""

    def __init__(self, floats: int, lanes: tuple[int, ...] = (), device: Any = "cpu") -> None:
        super().__init__(device, lanes)
        self.payload = torch.zeros(*lanes, floats, device=device)
        observation = data.Unbounded(self.payload.shape)
        self.observation_spec = data.Composite(observation=observation, shape=lanes)
        self.action_spec = data.Unbounded((*lanes, 1)) if lanes else data.Binary(shape=(1,))

    def _observe(self, before: TensorDictBase | None) -> dict[str, Any]:
        return {"observation": self.payload}


class Frames(Idle):
    """A new copy of one stack of frames each step."""

    def __init__(self, device: Any = "cpu") -> None:
        super().__init__(device)
        self.frame = torch.rand(FRAME, device=device)
        self.observation_spec = data.Composite(pixels=data.Unbounded(FRAME))
        self.action_spec = data.Unbounded((4,))

    def _observe(self, before: TensorDictBase | None) -> dict[str, Any]:
        return {"pixels": self.frame.clone()}


class Counter(Idle):
    """Three floats, and the number of the step as a Python integer."""

    def __init__(self) -> None:
        super().__init__()
        count = data.NonTensor(shape=())
        self.observation_spec = data.Composite(floats=data.Unbounded(3), number=count)
        self.state_spec = data.Composite(number=count.clone())
        self.action_spec = data.Unbounded(1)

    def _observe(self, before: TensorDictBase | None) -> dict[str, Any]:
        number = 0 if before is None else before["number"] + 1
        return {"floats": torch.zeros(3), "number": NonTensorData(number)}
