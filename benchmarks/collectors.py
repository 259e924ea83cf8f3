"""Data collectors with a random policy, on real simulators."""

from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import torchrl.collectors
from tensordict import TensorDictBase
from torchrl.envs import EnvCreator

from .support import compat, device, simulators
from .support.about import ANY_DEVICE, About
from .support.sizes import Size, sized, warm_ups
from .support.versions import WorkVersion

FRAMES_PER_BATCH = 100
WARM_UP_BATCHES = 11
WORKERS = 2
CLASS_NAMES = {
    "single": ("Collector", "SyncDataCollector"),
    "sync": ("MultiSyncCollector", "MultiSyncDataCollector"),
    "async": ("MultiAsyncCollector", "MultiaSyncDataCollector"),
}


class Collector:
    """One batch of 100 frames from cheetah (state) or Pong (pixels), in 50-step episodes."""

    params = (["single", "sync", "async"], ["state", "pixels"])
    param_names = ("collector", "observation")
    version = WorkVersion()
    size = Size()
    timeout = 300

    def about(self, kind: str, observation: str) -> About:
        suffix = {"state": "", "pixels": "_pixels"}[observation]
        return About([f"test_{kind}{suffix}"], devices=ANY_DEVICE, multiprocess=kind != "single")

    def setup(self, kind: str, observation: str) -> None:
        self.cleanup = ExitStack()
        where = device.start()
        make_env: Any = {
            "state": partial(simulators.short_cheetah, where),
            "pixels": simulators.short_pong,
        }[observation]
        with closing(make_env()) as env:
            policy = torchrl.collectors.RandomPolicy(env.action_spec)
        collector_class = compat.renamed(torchrl.collectors, *CLASS_NAMES[kind])
        collector = collector_class(
            make_env() if kind == "single" else [EnvCreator(make_env)] * WORKERS,
            policy,
            frames_per_batch=sized(FRAMES_PER_BATCH, "frames"),
            total_frames=-1,
            device=where,
            **(compat.accepted(collector_class, cat_results="stack") if kind == "sync" else {}),
        )
        self.cleanup.callback(collector.shutdown)
        collector.set_seed(device.SEED)
        self.batches = iter(collector)
        for _ in range(warm_ups(WARM_UP_BATCHES)):
            next(self.batches)
        # Asynchronous workers run ahead: one batch is either ready or a whole wait away.
        self.cycle = 5 * WORKERS if kind == "async" else 1

    def teardown(self, *_: str) -> None:
        self.cleanup.close()

    def time_batch(self, *_: str) -> TensorDictBase:
        return device.finished(next(self.batches))
