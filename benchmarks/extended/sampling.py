"""Samplers on large buffers: sequences, slices, prompt groups and priorities."""

from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl import data

from ..support import buffers, compat, compiling, device
from ..support.about import ANY_DEVICE, About
from ..support.base import Extended, extended

DONE = ("next", "done")
ANCHORS = 256
EPISODES = [32, 256]
SIZES = [10_000, 1_000_000]
SLICE_STEPS = 8
LARGE_BATCH = 65_536
PRIORITY = {"alpha": 0.7, "beta": 0.5}


def _episodes(steps: int, episode: int, where: torch.device, lanes: tuple[int, ...] = ()) -> Any:
    """A full buffer that holds nothing but the ends of its episodes."""
    done = torch.zeros(steps, *lanes, 1, dtype=torch.bool)
    done[episode - 1 :: episode] = done[-1] = True
    storage = data.LazyTensorStorage(done.numel(), ndim=1 + len(lanes), device=where)
    buffer = data.TensorDictReplayBuffer(storage=storage, dim_extend=0)
    buffer.extend(TensorDict({DONE: done}, [steps, *lanes]))
    return buffer


def _sequence_unit() -> Any:
    unit = compat.present("torchrl.data", "Sequence")
    compat.require_argument(unit, "burn_in")
    return unit(length=64, burn_in=40, bootstrap=5)


def _anchors(steps: int, where: torch.device) -> torch.Tensor:
    return torch.linspace(0, steps - 1, ANCHORS, dtype=torch.float64, device=where).long()


class Sequences(Extended):
    """256 anchors grown to sequences; a write before each shows the cost of finding ends anew."""

    params = (["hot", "write_invalidated"], EPISODES, SIZES)
    param_names = ("cache", "episode", "rows")

    def about(self, cache: str, episode: int, rows: int) -> About:
        ids = [f"test_sequence_boundary_query_benchmark[{cache}-{episode}-{rows}]"]
        if (cache, episode, rows) == ("hot", 256, 1_000_000):
            ids.append("test_replay_boundary_kernel_benchmark[False]")
        return extended(*ids, devices=ANY_DEVICE)

    def setup(self, cache: str, episode: int, rows: int) -> None:
        where = device.start()
        self.unit = _sequence_unit()
        self.buffer, self.anchors = _episodes(rows, episode, where), _anchors(rows, where)
        self.writes = {"hot": False, "write_invalidated": True}[cache]
        self.first = self.buffer[0][DONE].clone()
        self.time_expand()

    def time_expand(self, *_: object) -> Any:
        if self.writes:
            self.buffer.set_at_(DONE, self.first, 0)
        return device.finished(self.unit.expand(self.anchors, {}, self.buffer.storage))


class CompiledSequences(Extended):
    """The same on a million rows under `torch.compile`, for the search that finds each episode."""

    timeout = compiling.TIMEOUT

    def about(self) -> About:
        upstream = "test_replay_boundary_kernel_benchmark[True]"
        return extended(upstream, devices=ANY_DEVICE, compiles=True)

    def setup(self) -> None:
        where = device.start()
        self.unit = _sequence_unit()
        self.buffer, self.anchors = _episodes(SIZES[-1], 256, where), _anchors(SIZES[-1], where)
        self.unit.expand(self.anchors, {}, self.buffer.storage)
        self.expand = torch.compile(self.unit.expand)
        for _ in range(2):
            self.time_expand()

    def time_expand(self) -> Any:
        return device.finished(self.expand(self.anchors, {}, self.buffer.storage))


class LaneSequences(Extended):
    """256 anchors grown to sequences in 100,000 steps of several envs, which has its own search."""

    params = ([8, 64],)
    param_names = ("lanes",)

    def about(self, lanes: int) -> About:
        upstream = f"test_sequence_multidimensional_boundary_query_benchmark[{lanes}]"
        return extended(upstream, devices=ANY_DEVICE)

    def setup(self, lanes: int) -> None:
        where = device.start()
        self.unit = _sequence_unit()
        self.buffer = _episodes(100_000, 256, where, (lanes,))
        self.anchors = _anchors(100_000, where), torch.arange(ANCHORS, device=where) % lanes
        try:
            self.time_expand()
        except NotImplementedError as error:
            raise NotImplementedError(f"API absent: {error}") from error

    def time_expand(self, *_: int) -> Any:
        return device.finished(self.unit.expand(self.anchors, {}, self.buffer.storage))


class Slices(Extended):
    """The indices of 256 slices of 8 steps, whose cost is that of finding the episodes' ends."""

    params = (["uncached", "cached"], EPISODES, SIZES)
    param_names = ("ends", "episode", "rows")

    def about(self, ends: str, episode: int, rows: int) -> About:
        grid = f"{ends == 'cached'}-{episode}-{rows}"
        return extended(f"test_slice_sampler_boundary_query_benchmark[{grid}]", devices=ANY_DEVICE)

    def setup(self, ends: str, episode: int, rows: int) -> None:
        self.storage = _episodes(rows, episode, device.start()).storage
        cached = {"uncached": False, "cached": True}[ends]
        self.sampler = data.SliceSampler(num_slices=ANCHORS, end_key=DONE, cache_values=cached)
        self.time_sample()

    def time_sample(self, *_: object) -> Any:
        return device.finished(self.sampler.sample(self.storage, ANCHORS * SLICE_STEPS))


class PromptGroups(Extended):
    """Eight groups of 8 answers to a prompt, which must not scan the buffer for each batch."""

    params = ([1000, 100_000],)
    param_names = ("rows",)

    def about(self, rows: int) -> About:
        return extended(f"test_prompt_group_sampler_cached_sample[{rows}]")

    def setup(self, rows: int) -> None:
        device.start_on_cpu()
        sampler = compat.present("torchrl.data", "PromptGroupSampler")(
            num_groups=8, group_key="prompt"
        )
        storage = data.LazyStackStorage(rows)
        self.buffer = data.ReplayBuffer(storage=storage, sampler=sampler, batch_size=64)
        numbers = torch.arange(rows)
        self.buffer.extend(TensorDict({"prompt": numbers % 64, "value": numbers}, [rows]))
        self.time_sample()

    def time_sample(self, *_: int) -> TensorDictBase:
        return self.buffer.sample()


class Dataset(Extended):
    """256 rows of tokens drawn one by one, as a language-model trainer reads a buffer."""

    def about(self) -> About:
        return extended("test_torchrl_buffer_dataset")

    def setup(self) -> None:
        device.start_on_cpu()
        dataset_class = compat.present("torchrl.modules.llm", "TorchRLBufferDataset")
        rows = {
            "input_ids": torch.randint(1024, (1024, 128)),
            "metadata": {"score": torch.randn(1024)},
        }
        buffer = data.ReplayBuffer(storage=data.LazyTensorStorage(1024))
        buffer.extend(TensorDict(rows, [1024]))
        self.dataset = dataset_class(buffer, batch_size=256)

    def time_drain(self) -> list[dict[str, Any]]:
        return list(self.dataset)


def _require_trees(where: torch.device) -> None:
    compat.require_extension()
    if where.type == "cuda":
        compat.present("torchrl._torchrl", "CudaSumSegmentTreeFp32")


class PriorityTree(Extended):
    """65,536 indices from a prioritized sampler alone, which is the native segment tree's cost."""

    params = ([1_000_000, 10_000_000],)
    param_names = ("rows",)

    def about(self, rows: int) -> About:
        ids = (f"test_sampler_sample_scale[{rows}-{name}]" for name in ANY_DEVICE)
        return extended(*ids, devices=ANY_DEVICE)

    def setup(self, rows: int) -> None:
        where = device.start()
        _require_trees(where)
        compat.require_argument(data.PrioritizedSampler, "device")
        self.storage = data.TensorStorage(torch.zeros(rows, dtype=torch.bool, device=where))
        self.sampler = data.PrioritizedSampler(rows, **PRIORITY, device=where)
        priorities = torch.linspace(0.1, 1, rows, device=where)
        self.sampler.update_priority(torch.arange(rows, device=where), priorities)
        self.time_sample()

    def time_sample(self, *_: int) -> Any:
        return device.finished(self.sampler.sample(self.storage, LARGE_BATCH))


class MixedDevices(Extended):
    """65,536 prioritized rows of a million, for the transfers between sampler and storage."""

    params = (["memmap", "cuda"], ["cpu", "cuda"])
    param_names = ("storage", "sampler")

    def about(self, storage: str, sampler: str) -> About:
        label = f"{storage.replace('memmap', 'memmap_cpu')}_storage_{sampler}_sampler"
        devices = ["cuda" if "cuda" in (storage, sampler) else "cpu"]
        return extended(f"test_sample_mixed_devices[1000000-{label}]", devices=devices)

    def setup(self, storage: str, sampler: str) -> None:
        if "cuda" in (storage, sampler):
            device.require_cuda("a storage or a sampler on the GPU")
        gpu, rows = device.start(), 1_000_000
        trees = {"cpu": torch.device("cpu"), "cuda": gpu}[sampler]
        _require_trees(trees)
        compat.require_argument(data.TensorDictPrioritizedReplayBuffer, "sampler_device")
        if storage == "cuda":
            store = data.LazyTensorStorage(rows, device=gpu)
        else:
            store = buffers.storage(storage, rows, self.cleanup)
        self.buffer = data.TensorDictPrioritizedReplayBuffer(
            **PRIORITY, storage=store, batch_size=LARGE_BATCH, sampler_device=trees
        )
        content = {
            "obs": torch.arange(rows).float()[:, None],
            "td_error": torch.linspace(0.1, 1, rows),
        }
        self.buffer.extend(TensorDict(content, [rows]))
        self.time_sample()

    def time_sample(self, *_: str) -> TensorDictBase:
        return device.finished(self.buffer.sample())
