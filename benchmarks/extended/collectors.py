"""Collectors that write to buffers, preempt their workers, or carry large observations."""

from functools import partial
from typing import Any

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import ParallelEnv
from torchrl.modules import MLP

from ..support import collecting, compat, compiling, device, idle_envs, simulators
from ..support.about import ANY_DEVICE, About
from ..support.base import Extended, extended

FRAMES = 100
PAYLOAD_FRAMES = 64
PAYLOADS = {"256KiB": 2**16, "1MiB": 2**18}
WARM_UP_BATCHES = 2


class IntoBuffer(Extended):
    """One batch that a collector writes to a full buffer itself, as off-policy training has it."""

    params = (["single_state", "single_pixels", "sync_state", "sync_payload"],)
    param_names = ("workload",)

    def about(self, workload: str) -> About:
        upstream = {
            "single_state": "single_with_rb",
            "single_pixels": "single_with_rb_pixels",
            "sync_state": "sync_with_rb",
            "sync_payload": "sync_payload_with_rb",
        }[workload]
        workers = workload.startswith("sync")
        return extended(f"test_{upstream}", devices=ANY_DEVICE, multiprocess=workers)

    def setup(self, workload: str) -> None:
        where = device.start()
        kind, observation = workload.split("_")
        make_env: Any = {
            "state": partial(simulators.short_cheetah, where),
            "pixels": simulators.short_pong,
            "payload": partial(idle_envs.Payload, PAYLOADS["256KiB"]),
        }[observation]
        frames = PAYLOAD_FRAMES if observation == "payload" else FRAMES
        self.buffer = collecting.buffer_for(frames)
        start: Any = {"single": collecting.single, "sync": collecting.sync}[kind]
        envs = make_env() if kind == "single" else make_env
        collector = start(envs, frames, self.cleanup, device=where, replay_buffer=self.buffer)
        self.batches = collecting.warm(collector, collecting.BUFFER_BATCHES)

    def time_batch(self, *_: str) -> None:
        device.finished(next(self.batches))


class Preempt(Extended):
    """100 frames of cheetah from two workers that may be cut short, which adds a shared flag."""

    def about(self) -> About:
        about = extended("test_sync_preempt", devices=ANY_DEVICE, multiprocess=True)
        return about._replace(erratic=True)

    def setup(self) -> None:
        where = device.start()
        cheetah = partial(simulators.short_cheetah, where)
        self.collector = collecting.sync(
            cheetah, FRAMES, self.cleanup, device=where, preemptive_threshold=0.9
        )
        self.batches = collecting.warm(self.collector, WARM_UP_BATCHES)

    def time_batch(self) -> Any:
        return device.finished(next(self.batches))


class CompactObservations(Extended):
    """128 large frames from four envs with `compact_obs`, where every further copy shows."""

    params = (list(PAYLOADS),)
    param_names = ("observation",)

    def about(self, size: str) -> About:
        return extended(f"test_parallel_env_compact_obs[{size}]", multiprocess=True)

    def setup(self, size: str) -> None:
        device.start_on_cpu()
        compat.require_argument(collecting.single_class(), "compact_obs")
        env = ParallelEnv(4, partial(idle_envs.Payload, PAYLOADS[size]))
        collector = collecting.single(env, 128, self.cleanup, compact_obs=True)
        self.batches = collecting.warm(collector, WARM_UP_BATCHES)

    def time_batch(self, *_: str) -> Any:
        return next(self.batches)


class Images(Extended):
    """Stacked frames collected and stored, by the collector or after it: the cost of each route."""

    params = (["collector", "caller"], [100, 200])
    param_names = ("writer", "frames")

    def about(self, writer: str, frames: int) -> About:
        family = {"collector": "test_collector_with_rb", "caller": "test_collector_without_rb"}
        size = {100: "100-img_shape0-atari", 200: "200-img_shape1-large_batch"}[frames]
        ids = (f"{family[writer]}{suffix}[{size}]" for suffix in ("", "_cuda"))
        return extended(*ids, devices=ANY_DEVICE)

    def setup(self, writer: str, frames: int) -> None:
        where = device.start()
        self.buffer = collecting.buffer_for(frames, where)
        given = {"collector": {"replay_buffer": self.buffer}, "caller": {}}[writer]
        env = idle_envs.Frames(where)
        self.batches = iter(collecting.single(env, frames, self.cleanup, device=where, **given))
        for _ in range(collecting.BUFFER_BATCHES):
            self.time_batch()

    def time_batch(self, *_: object) -> None:
        if (batch := next(self.batches)) is not None:
            self.buffer.extend(batch)
        device.finished(batch)


class CompiledPolicy(Extended):
    """Ten batches of 8 steps of 4,096 wide envs under CUDA graphs, where host work dominates."""

    timeout = compiling.TIMEOUT
    lanes = 4096

    def about(self) -> About:
        return extended("test_compiled_policy_large_observation", devices=["cuda"], compiles=True)

    def setup(self) -> None:
        device.require_cuda("reduce-overhead, which replays CUDA graphs,")
        where = device.start()
        torch.set_float32_matmul_precision("high")
        network = MLP(1024, 1, num_cells=[64, 64], activate_last_layer=True, device=where)
        collector = collecting.single(
            idle_envs.Payload(1024, (self.lanes,), where),
            8 * self.lanes,
            self.cleanup,
            TensorDictModule(network, ["observation"], ["action"]),
            device=where,
            max_frames_per_traj=-1,
            compile_policy={"mode": "reduce-overhead", "warmup": 1},
        )
        self.batches = collecting.warm(collector, 20)

    def time_batches(self) -> Any:
        for _ in range(10):
            batch = next(self.batches)
        return device.finished(batch)
