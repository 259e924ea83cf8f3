"""Reading from replay buffers and writing to them."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import torch
from tensordict import TensorDictBase
from torchrl import data

from .support import buffers, compat, compiling, device
from .support.about import About
from .support.closing import close_buffers
from .support.sizes import Size, sized
from .support.versions import WorkVersion

GRID = (["list", "memmap", "tensor"], ["random", "without_replacement", "prioritized"])
FULL_SIZES = {"list": 4000, "memmap": 10_000, "tensor": 10_000}
POPULATE_ROWS = 400


def _about(family: str, storage: str, sampler: str, size: int) -> About:
    buffer = f"TensorDict{'Prioritized' if sampler == 'prioritized' else ''}ReplayBuffer"
    parts = f"{buffer}-{buffers.STORAGES[storage]}-{buffers.SAMPLERS.get(sampler)}-{size}"
    return About([f"test_rb_{family}[{parts}]"])


def _full_buffer(storage: str, sampler: str, cleanup: ExitStack) -> tuple[Any, int]:
    """A full buffer, and the number of batches after which its sampler's state comes round."""
    device.start_on_cpu()
    size = FULL_SIZES[storage]
    buffer = buffers.empty(buffers.storage(storage, size, cleanup), sampler)
    buffer.extend(buffers.rows(size))
    epoch = math.ceil(size / sized(buffers.BATCH_SIZE, "rows"))
    return buffer, epoch if sampler == "without_replacement" else 1


def _endless(buffer: Any) -> Iterator[TensorDictBase]:
    while True:
        yield from buffer


class Sample:
    """One batch of 256 rows from a full buffer of 10,000 (list storage: 4,000)."""

    params = GRID
    param_names = ("storage", "sampler")
    version = WorkVersion()
    size = Size()

    def about(self, storage: str, sampler: str) -> About:
        return _about("sample", storage, sampler, FULL_SIZES[storage])

    def setup(self, storage: str, sampler: str) -> None:
        self.cleanup = ExitStack()
        self.buffer, self.cycle = _full_buffer(storage, sampler, self.cleanup)
        self.time_sample()

    def teardown(self, *_: str) -> None:
        self.cleanup.close()
        close_buffers()

    def time_sample(self, *_: str) -> TensorDictBase:
        return self.buffer.sample()


class SampleSlices:
    """Eight slices of 32 steps from a buffer of 10,000 rows in trajectories of 123."""

    params = (["memmap", "tensor"],)
    param_names = ("storage",)
    version = WorkVersion()
    size = Size()

    def about(self, storage: str) -> About:
        sampler = {"memmap": "sampler6", "tensor": "sampler7"}[storage]
        parts = f"TensorDictReplayBuffer-{buffers.STORAGES[storage]}-{sampler}-10000"
        return About([f"test_rb_sample[{parts}]"])

    def setup(self, storage: str) -> None:
        self.cleanup = ExitStack()
        device.start_on_cpu()
        size = FULL_SIZES[storage]
        self.buffer = data.TensorDictReplayBuffer(
            storage=buffers.storage(storage, size, self.cleanup),
            sampler=data.SliceSampler(num_slices=8, traj_key="traj", cache_values=False),
            batch_size=sized(buffers.BATCH_SIZE, "rows"),
        )
        self.buffer.extend(buffers.rows(size).set("traj", torch.arange(size) // 123))
        self.time_sample()

    def teardown(self, *_: str) -> None:
        self.cleanup.close()
        close_buffers()

    def time_sample(self, *_: str) -> TensorDictBase:
        return self.buffer.sample()


class Iterate:
    """The next batch of 256 rows from iterating a full buffer, epoch after epoch."""

    params = GRID
    param_names = ("storage", "sampler")
    version = WorkVersion()
    size = Size()

    def about(self, storage: str, sampler: str) -> About:
        return _about("iterate", storage, sampler, FULL_SIZES[storage])

    def setup(self, storage: str, sampler: str) -> None:
        self.cleanup = ExitStack()
        buffer, self.cycle = _full_buffer(storage, sampler, self.cleanup)
        self.batches = _endless(buffer)
        self.time_next()

    def teardown(self, *_: str) -> None:
        self.cleanup.close()
        close_buffers()

    def time_next(self, *_: str) -> TensorDictBase:
        return next(self.batches)


class Populate:
    """The first write of 400 rows to a new buffer, with the allocation of its storage."""

    params = GRID
    param_names = ("storage", "sampler")
    version = WorkVersion()
    size = Size()
    number = 1

    def about(self, storage: str, sampler: str) -> About:
        return _about("populate", storage, sampler, POPULATE_ROWS)

    def setup(self, storage: str, sampler: str) -> None:
        self.cleanup = ExitStack()
        device.start_on_cpu()
        self.buffer = buffers.empty(
            buffers.storage(storage, sized(POPULATE_ROWS, "rows"), self.cleanup), sampler
        )
        self.rows = buffers.rows(sized(POPULATE_ROWS, "rows"))

    def teardown(self, *_: str) -> None:
        self.cleanup.close()
        close_buffers()

    def time_extend(self, *_: str) -> torch.Tensor:
        return self.buffer.extend(self.rows)


WRITE_ROWS = 10_000
WRITES = 100


def _plain_buffer(capacity: int, compilable: bool) -> Any:
    if compilable:
        compat.require_argument(data.ReplayBuffer, "compilable")
    choice = compat.accepted(data.ReplayBuffer, compilable=compilable)
    storage = data.LazyTensorStorage(capacity, **choice)
    sampler = compat.sampler("RandomSampler")()
    return data.ReplayBuffer(storage=storage, sampler=sampler, batch_size=3, **choice)


def _extend_and_sample(buffer: Any, rows: torch.Tensor) -> torch.Tensor:
    buffer.extend(rows)
    return buffer.sample()


@functools.cache
def _compiled_step(capacity: int) -> Callable[[Any, torch.Tensor], torch.Tensor]:
    """The step, compiled once a process for every state that a timed call's buffer passes."""
    step = torch.compile(_extend_and_sample)
    rows = torch.zeros(WRITE_ROWS, 1)
    # The first pass teaches the compiler which sizes vary; the second meets them from the start.
    for _ in range(2):
        buffer = _plain_buffer(capacity, compilable=True)
        for _ in range(WRITES):
            step(buffer, rows)
    return step


class ExtendAndSample:
    """100 turns of writing 10,000 rows and sampling 3, starting from a new buffer."""

    params = ([10_000, 100_000, 1_000_000], ["eager", "compiled"])
    param_names = ("capacity", "mode")
    version = WorkVersion()
    size = Size()
    timeout = compiling.TIMEOUT
    number = 1

    def about(self, capacity: int, mode: str) -> About:
        compiled = mode == "compiled"
        parts = f"ReplayBuffer-LazyTensorStorage-RandomSampler-{capacity}-10000-100-{compiled}"
        return About([f"test_rb_extend_sample[{parts}]"], "compiled" if compiled else "core")

    def setup(self, capacity: int, mode: str) -> None:
        device.start_on_cpu()
        compiled = {"eager": False, "compiled": True}[mode]
        self.rows = torch.randn(WRITE_ROWS, 1)
        self.step = _compiled_step(capacity) if compiled else _extend_and_sample
        self.buffer = _plain_buffer(capacity, compiled)

    def time_turns(self, *_: object) -> torch.Tensor:
        for _turn in range(WRITES):
            sample = self.step(self.buffer, self.rows)
        return sample
