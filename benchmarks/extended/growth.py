"""Full buffers of three sizes. A cost that grows with the buffer shows in the largest."""

from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl import data

from ..support import compat, device
from ..support.about import About
from ..support.base import Extended, extended

SIZES = [10_000, 100_000, 1_000_000]
BATCH_SIZE = 256
EPISODE = 100
SLICES = {"num_slices": 8, "traj_key": "episode"}
PRIORITY = {"alpha": 0.7, "beta": 0.5}


def _steps(count: int) -> TensorDict:
    content = {"obs": torch.randn(count, 4), "episode": torch.arange(count) // EPISODE}
    return TensorDict(content | {"td_error": torch.rand(count) + 0.1}, [count])


def _full(sampler: str, rows: int) -> Any:
    device.start_on_cpu()
    if "prioritized" in sampler:
        compat.require_extension()
    make = {
        "random": data.RandomSampler,
        "slice": lambda: data.SliceSampler(**SLICES),
        "prioritized": lambda: data.PrioritizedSampler(rows, **PRIORITY),
        "prioritized_slice": lambda: data.PrioritizedSliceSampler(rows, **PRIORITY, **SLICES),
    }[sampler]
    storage = data.LazyTensorStorage(rows)
    buffer = data.TensorDictReplayBuffer(storage=storage, sampler=make(), batch_size=BATCH_SIZE)
    buffer.extend(_steps(rows))
    return buffer


class Sized(Extended):
    def about(self, *_: object) -> About:
        return extended()


class Draw(Sized):
    """One batch of 256 rows, which should cost no more from a larger buffer."""

    params = (["random", "slice", "prioritized", "prioritized_slice"], SIZES)
    param_names = ("sampler", "rows")

    def setup(self, sampler: str, rows: int) -> None:
        self.buffer = _full(sampler, rows)
        self.time_draw()

    def time_draw(self, *_: object) -> TensorDictBase:
        return self.buffer.sample()


class SlicesAfterWrite(Sized):
    """An episode written and 8 slices drawn: no cache survives that (pytorch/rl#2669)."""

    params = (SIZES,)
    param_names = ("rows",)

    def setup(self, rows: int) -> None:
        self.buffer, self.episode = _full("slice", rows), _steps(EPISODE)
        self.episode["episode"] += rows
        self.time_turn()

    def time_turn(self, *_: int) -> TensorDictBase:
        self.episode["episode"] += 1
        self.buffer.extend(self.episode)
        return self.buffer.sample()


class Extend(Sized):
    """100 rows written over old ones with their priorities, which should not touch the rest."""

    params = (SIZES,)
    param_names = ("rows",)

    def setup(self, rows: int) -> None:
        self.buffer, self.episode = _full("prioritized", rows), _steps(EPISODE)
        self.time_extend()

    def time_extend(self, *_: int) -> torch.Tensor:
        return self.buffer.extend(self.episode)


class UpdatePriority(Sized):
    """256 scattered priorities replaced, which should grow with the logarithm of the buffer."""

    params = (SIZES,)
    param_names = ("rows",)

    def setup(self, rows: int) -> None:
        self.buffer = _full("prioritized", rows)
        self.index, self.priority = torch.randint(rows, (BATCH_SIZE,)), torch.rand(BATCH_SIZE) + 1

    def time_update(self, *_: int) -> None:
        self.buffer.update_priority(self.index, self.priority)
