"""Replay buffers and the rows that go into them."""

import os
import tempfile
from contextlib import ExitStack
from typing import Any

import torch
from tensordict import TensorDict
from torchrl import data

from . import compat
from .sizes import sized

BATCH_SIZE = 256
STORAGES = {"list": "ListStorage", "memmap": "LazyMemmapStorage", "tensor": "LazyTensorStorage"}
SAMPLERS = {"random": "RandomSampler", "without_replacement": "SamplerWithoutReplacement"}


def rows(count: int) -> TensorDict:
    image = torch.zeros(count, 3, 32, 32, dtype=torch.uint8)
    return TensorDict({"a": torch.zeros(count, 5), "b": {"c": image}}, [count])


def storage(kind: str, size: int, cleanup: ExitStack) -> Any:
    """An empty storage. Memory-mapped files go to the working folder until `cleanup` closes."""
    if kind == "memmap":
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd()))
        return data.LazyMemmapStorage(size, scratch_dir=folder)
    return getattr(data, STORAGES[kind])(size)


def empty(store: Any, sampler: str) -> Any:
    if sampler == "prioritized":
        compat.require_extension()
        return data.TensorDictPrioritizedReplayBuffer(
            alpha=1, beta=0.9, storage=store, batch_size=sized(BATCH_SIZE, "rows")
        )
    return data.TensorDictReplayBuffer(
        storage=store,
        sampler=compat.sampler(SAMPLERS[sampler])(),
        batch_size=sized(BATCH_SIZE, "rows"),
    )
