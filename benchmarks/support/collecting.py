"""Collectors that are seeded, warm, and shut down with their case."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import torchrl.collectors
from torchrl import data
from torchrl.envs import EnvBase, EnvCreator

from . import compat, device

WORKERS = 2
# A buffer holds this many batches. It is filled in `setup`, so no timed write meets fresh pages.
BUFFER_BATCHES = 4


def single_class() -> Any:
    return compat.renamed(torchrl.collectors, "Collector", "SyncDataCollector")


def single(env: EnvBase, frames: int, cleanup: ExitStack, policy: Any = None, **more: Any) -> Any:
    policy = policy or torchrl.collectors.RandomPolicy(env.action_spec)
    return _started(single_class(), env, policy, frames, cleanup, more)


def sync(make_env: Callable[[], EnvBase], frames: int, cleanup: ExitStack, **more: Any) -> Any:
    with closing(make_env()) as env:
        policy = torchrl.collectors.RandomPolicy(env.action_spec)
    kind = compat.renamed(torchrl.collectors, "MultiSyncCollector", "MultiSyncDataCollector")
    more["cat_results"] = "stack"
    return _started(kind, [EnvCreator(make_env)] * WORKERS, policy, frames, cleanup, more)


def _started(
    kind: Any, envs: Any, policy: Any, frames: int, cleanup: ExitStack, more: dict[str, Any]
) -> Any:
    if "replay_buffer" in more:
        more["extend_buffer"] = True  # whole batches; its default differs between releases
    for argument in more:
        compat.require_argument(kind, argument)
    collector = kind(envs, policy, frames_per_batch=frames, total_frames=-1, **more)
    cleanup.callback(collector.shutdown)
    collector.set_seed(device.SEED)
    return collector


def warm(collector: Any, batches: int) -> Iterator[Any]:
    iterator = iter(collector)
    for _ in range(batches):
        next(iterator)
    return iterator


def buffer_for(frames: int, where: Any = "cpu") -> Any:
    return data.ReplayBuffer(storage=data.LazyTensorStorage(BUFFER_BATCHES * frames, device=where))
