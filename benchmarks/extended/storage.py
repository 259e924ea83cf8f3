"""Writing to storages, and buffers' checkpoints."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tensordict import LazyStackedTensorDict, TensorDict
from torchrl import data

from ..support import buffers, compat, device
from ..support.about import About
from ..support.base import Extended, extended

BATCHES = {
    "small": (50, (3, 64, 64)),
    "atari": (100, (4, 84, 84)),
    "large_img": (100, (4, 128, 128)),
    "large_batch": (200, (4, 84, 84)),
}
UPSTREAM_FORMS = {
    "lazy": "storage_write_lazystack",
    "dense": "storage_write_contiguous",
    "stack_first": "collector_stack_then_write",
    "lazy_stack_first": "collector_lazystack_then_write",
}


class Write(Extended):
    """A batch of images into a storage, in each form that steps arrive in; one copy should do."""

    params = (list(UPSTREAM_FORMS), list(BATCHES))
    param_names = ("form", "batch")

    def about(self, form: str, batch: str) -> About:
        grid = f"{BATCHES[batch][0]}-img_shape{list(BATCHES).index(batch)}-{batch}"
        return extended(f"test_{UPSTREAM_FORMS[form]}[{grid}]")

    def setup(self, form: str, batch: str) -> None:
        device.start_on_cpu()
        rows, image = BATCHES[batch]
        shapes = {"pixels": image, "action": (4,), "reward": (1,)}
        self.steps = steps = [
            TensorDict({key: torch.rand(shape) for key, shape in shapes.items()}, [])
            for _ in range(rows)
        ]
        lazy_stack = LazyStackedTensorDict.lazy_stack
        ready = torch.stack(steps) if form == "dense" else lazy_stack(steps)
        self.batch: Callable[[], Any] = {
            "lazy": lambda: ready,
            "dense": lambda: ready,
            "stack_first": lambda: torch.stack(steps),
            "lazy_stack_first": lambda: lazy_stack(steps),
        }[form]
        self.storage, self.place = data.LazyTensorStorage(2 * rows), slice(0, rows)
        zeros = torch.zeros_like(steps[0]).expand(2 * rows)
        try:
            self.storage.set(slice(0, 2 * rows), zeros)
        except TypeError:  # for some weeks of 2026, TorchRL could not record a slice as its cursor
            self.storage.set(torch.arange(2 * rows), zeros)
            self.storage.set = partial(self.storage.set, set_cursor=False)

    def time_write(self, *_: str) -> None:
        self.storage.set(self.place, self.batch())


class Generations(Extended):
    """Ten writes of 1,000 rows over a full buffer, for the stamps that reveal overwritten rows."""

    def about(self) -> About:
        return extended("test_rb_extend_generation_stamping")

    def setup(self) -> None:
        device.start_on_cpu()
        compat.require_argument(data.RoundRobinWriter, "track_generations")
        writer = data.RoundRobinWriter(track_generations=True)
        self.buffer = data.ReplayBuffer(storage=data.LazyTensorStorage(10_000), writer=writer)
        self.rows = TensorDict({"a": torch.zeros(1000, 5)}, [1000])
        self.time_extend()

    def time_extend(self) -> None:
        for _ in range(10):
            self.buffer.extend(self.rows)


class Checkpointed(Extended):
    param_names = ("storage", "rows")

    def setup(self, storage: str, rows: int) -> None:
        device.start_on_cpu()
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd()))
        self.path = Path(folder, "checkpoint")
        self.buffer = buffers.empty(buffers.storage(storage, rows, self.cleanup), "random")
        self.buffer.extend(buffers.rows(rows))
        self.buffer.dumps(self.path)


class Save(Checkpointed):
    """A full buffer of 3 kB rows saved over its last checkpoint, which stalls a training run."""

    params = (["tensor", "memmap"], [10_000, 100_000])

    def about(self, storage: str, rows: int) -> About:
        return extended(f"test_rb_checkpoint_dump[{rows}-{buffers.STORAGES[storage]}]")

    def time_save(self, *_: object) -> None:
        self.buffer.dumps(self.path)


class Load(Checkpointed):
    """A checkpoint of 3 kB rows loaded into its buffer, which every resumed run waits for."""

    params = (["tensor", "memmap"], [10_000])

    def about(self, *_: object) -> About:
        return extended()

    def time_load(self, *_: object) -> None:
        self.buffer.loads(self.path)
