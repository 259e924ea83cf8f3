"""Workloads that are new in TorchRL 0.15.0's own suite, under its ids."""

import itertools
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch.utils.data import DataLoader
from torchrl import collectors, data, envs, modules

from ..support import parts
from ..support.about import About
from ..support.idle_envs import Payload
from ..support.recipes import Call, Family, Recipes, api


class Mirrored(Family):
    # For each recipe, its id with a place for each variant.
    upstream: Mapping[str, str]

    def about(self, recipe: str, *variant: object) -> About:
        ids = (self.upstream[recipe].format(*variant),)
        return super().about(recipe)._replace(upstream_ids=ids)


def _env() -> Any:
    """Seven readings and seven actions."""
    return parts.Sensors((), parts.bounded(7), observation=torch.randn(7))


def _last_action() -> Any:
    return envs.TransformedEnv(_env(), envs.transforms.LastAction())


def _one_step(env: Any) -> Call:
    return parts.on(env.step, env.rand_action(env.reset()))


def _half_asked(kind: Any, **options: Any) -> Any:
    buffer = kind(storage=data.ListStorage(64), batch_size=32, **options)
    buffer.extend(torch.arange(64))
    return buffer


def _reconstructing() -> Call:
    encoder = modules.DreamerV3ImageEncoder(depth=16)
    decoder = modules.DreamerV3ImageDecoder(encoder.output_features((3, 64, 64)), depth=16)
    both, images = torch.nn.Sequential(encoder, decoder), torch.rand(32, 3, 64, 64)

    def learn() -> torch.Tensor:
        both.zero_grad()
        (error := torch.nn.functional.mse_loss(both(images), images)).backward()
        return error

    return learn


def _flowing() -> Call:
    velocity = modules.MLP(21, 4, num_cells=[64], activation_class=torch.nn.Tanh)
    model = modules.FlowMatchingModel(velocity, 4)
    seen, noise = torch.randn(64, 16), torch.randn(64, 4)
    return torch.no_grad()(lambda: model(seen, noise))


def _routed(then_sample: bool) -> Call:
    def stream() -> Any:
        sampler = data.StreamingSliceSampler(slice_len=4)
        writer = data.TensorDictRoundRobinWriter(track_generations=True)
        return data.TensorDictReplayBuffer(
            storage=data.LazyTensorStorage(1024), sampler=sampler, writer=writer
        )

    buffer = data.ReplayBufferEnsemble(
        *(stream() for _ in range(8)),
        routing_dim=1,
        p="sampleable",
        num_buffer_sampled=64,
        batch_size=256,
    )
    rows = parts.randn(32, 8, observation=32).set(
        ("next", "done"), torch.zeros(32, 8, 1, dtype=torch.bool)
    )
    buffer.extend(rows)
    return buffer.sample if then_sample else parts.on(buffer.extend, rows)


class Single(Mirrored):
    """One call each: a step or reset with `LastAction`, a buffer's readiness, routing, a model."""

    recipes = Recipes(
        {
            "DreamerV3ImageDecoder": lambda: _reconstructing(),
            "FlowMatchingModel": lambda: _flowing(),
            "LastAction reset": lambda: _last_action().reset,
            "LastAction step": lambda: _one_step(_last_action()),
            "RateLimitedReplayBuffer": lambda: (
                _half_asked(data.RateLimitedReplayBuffer, samples_per_insert=1.0).can_sample
            ),
            "ReplayBuffer": lambda: _half_asked(data.ReplayBuffer).wait_until_sampleable,
            "ReplayBufferEnsemble sample": lambda: _routed(then_sample=True),
            "ReplayBufferEnsemble write": lambda: _routed(then_sample=False),
        }
    )
    upstream = {
        "DreamerV3ImageDecoder": "test_dreamer_v3_image_reconstruction_speed",
        "FlowMatchingModel": "test_sampling[False-device0]",
        "LastAction reset": "test_last_action_reset",
        "LastAction step": "test_last_action_step",
        "RateLimitedReplayBuffer": "test_rate_limited_replay_ready_check",
        "ReplayBuffer": "test_replay_buffer_ready_check",
        "ReplayBufferEnsemble sample": "test_routed_streaming_replay_buffer[sample]",
        "ReplayBufferEnsemble write": "test_routed_streaming_replay_buffer[write]",
    }

    def time_call(self, *_: str) -> Any:
        return self.call()


def _closed_loop(steps: int) -> Call:
    relay = TensorDictModule(torch.nn.Identity(), ["command"], ["action"])
    controller = modules.LowLevelController(relay, data.Composite(command=parts.bounded(7)))
    env = envs.transforms.ClosedLoopMultiAction.from_env(_env(), controller, steps=steps)
    return partial(env.rollout, 25, TensorDictModule(torch.tanh, ["observation"], ["command"]))


def _open_loop(steps: int) -> Call:
    env = envs.TransformedEnv(_env(), envs.transforms.MultiAction(reward_aggregation="sum"))
    plan = TensorDictModule(lambda seen: seen.tanh().expand(steps, 7), ["observation"], ["action"])
    return partial(env.rollout, 25, plan)


class Control(Mirrored):
    """25 decisions that each last one or five steps, by a controller or as a fixed chunk."""

    variants = {"steps": [1, 5]}
    recipes = Recipes(
        {"ClosedLoopMultiAction": lambda n: _closed_loop(n), "MultiAction": lambda n: _open_loop(n)}
    )
    upstream = {
        "ClosedLoopMultiAction": "test_controller_deployment[True-{}]",
        "MultiAction": "test_controller_deployment[False-{}]",
    }

    def time_rollout(self, *_: object) -> TensorDictBase:
        return self.call()


def _slicing(rows: int, output: str, order: str, cache: str) -> Call:
    shuffled = {"contiguous": False, "fragmented-shuffled": True}[order]
    place = torch.randperm(rows) if shuffled else torch.arange(rows)
    steps = TensorDict({"trajectory": place // (rows // 8), "step": place % (rows // 8)}, [rows])

    def sampler() -> Any:
        return data.SliceSampler(
            slice_len=8,
            traj_key="trajectory",
            step_key="step",
            cache_values=True,
            fragmented=shuffled,
            output_layout=output,
        )

    buffer = data.TensorDictReplayBuffer(
        storage=data.LazyTensorStorage(rows), sampler=sampler(), batch_size=256
    )
    buffer.extend(steps)
    places = itertools.cycle(range(rows))
    before: Call = {
        "hot-cache": lambda: None,
        "write-invalidated": lambda: buffer.add(steps[next(places)]),
        "cold-start": lambda: buffer.set_sampler(sampler()),
    }[cache]
    return lambda: (before(), buffer.sample())[1]


class Slices(Mirrored):
    """32 slices of 8 steps from 8 trajectories: cached, after a write, or by a new sampler."""

    variants = {
        "rows": [1000, 100_000],
        "output": ["flat", "batch_time"],
        "order": ["contiguous", "fragmented-shuffled"],
        "cache": ["hot-cache", "write-invalidated", "cold-start"],
    }
    recipes = Recipes({"SliceSampler": lambda *variant: _slicing(*variant)})
    upstream = {"SliceSampler": "test_slice_sampler_sample[{}-{}-{}-{}]"}

    def time_sample(self, *_: object) -> TensorDictBase:
        return self.call()


class Fetch(Mirrored):
    """A data loader's first batch of 256 from 10,000 mapped rows, with or without the adapter."""

    recipes = Recipes(
        {"StorageDataset": lambda rows: rows.as_dataset(), "LazyMemmapStorage": lambda rows: rows}
    )
    upstream = {
        "StorageDataset": "test_storage_dataset_fetch[as_dataset]",
        "LazyMemmapStorage": "test_storage_dataset_fetch[storage]",
    }

    def prepare(self, recipe: Any, *_: Any) -> Call:
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd()))
        buffer = data.TensorDictReplayBuffer(
            storage=data.LazyMemmapStorage(10_000, scratch_dir=folder)
        )
        buffer.extend(parts.randn(10_000, obs=64, action=8))
        loader = DataLoader(recipe(buffer.storage), 256, True, collate_fn=data.tensordict_collate)
        return lambda: next(iter(loader))

    def time_fetch(self, *_: str) -> TensorDictBase:
        return self.call()


def _transformer(inputs: int, context: int) -> Any:
    sizes = {"hidden_size": 256, "num_layers": 4, "num_heads": 8, "max_seq_len": context}
    return modules.TransformerModule(inputs, in_key="observation", out_key="embed", **sizes)


def _episodes(lanes: int, steps: int, every: int) -> TensorDict:
    first = (torch.arange(steps) % every == 0).expand(lanes, steps).unsqueeze(-1)
    return parts.randn(lanes, steps, observation=16).set("is_init", first)


def _cached_steps(precision: str, context: int, lanes: int) -> Call:
    module, steps = _transformer(16, context), _episodes(lanes, 16, 16).unbind(1)
    half = torch.autocast("cpu", torch.bfloat16, {"fp32": False, "autocast_bf16": True}[precision])
    return torch.no_grad()(half(lambda: [module(step.copy()) for step in steps]))


def _window(steps: int, lanes: int) -> Call:
    forward = modules.set_recurrent_mode(True)(_transformer(16, steps).forward)
    return parts.on(forward, _episodes(lanes, steps, steps // 2))


def _acting(context: int) -> Call:
    env = envs.TransformedEnv(_env(), envs.InitTracker())
    head = TensorDictModule(torch.nn.Linear(256, 7), ["embed"], ["action"])
    policy = TensorDictSequential(_transformer(7, context), head)
    return torch.no_grad()(lambda: env.rollout(32, policy))


class TransformerSteps(Mirrored):
    """16 steps of a transformer of four layers, from its cache of keys and values."""

    variants = {"precision": ["fp32", "autocast_bf16"], "context": [64, 256], "lanes": [8, 32]}
    recipes = Recipes({"TransformerModule": lambda *variant: _cached_steps(*variant)})
    upstream = {"TransformerModule": "test_transformer_cached_step[{}-{}-{}]"}

    def time_steps(self, *_: object) -> Any:
        return self.call()


class TransformerWindow(Mirrored):
    """That transformer over whole windows that hold two episodes, as a loss calls it."""

    variants = {"steps": [32, 128], "lanes": [8, 32]}
    recipes = Recipes({"TransformerModule": lambda *variant: _window(*variant)})
    upstream = {"TransformerModule": "test_transformer_window[{}-{}]"}

    def time_window(self, *_: object) -> TensorDictBase:
        return self.call()


class TransformerRollout(Mirrored):
    """32 steps of an env under that transformer, which must not store its cache."""

    variants = {"context": [64, 512]}
    recipes = Recipes({"TransformerModule": lambda context: _acting(context)})
    upstream = {"TransformerModule": "test_transformer_rollout_storage_is_cache_free[{}]"}

    def time_rollout(self, *_: object) -> TensorDictBase:
        return self.call()


def _updating(cleanup: ExitStack, kind: Any, cells: list[int], frames: int, **options: Any) -> Call:
    policy = TensorDictModule(modules.MLP(7, 7, num_cells=cells), ["observation"], ["action"])
    collector = kind([_env] * 2, policy, total_frames=-1, frames_per_batch=frames, **options)
    cleanup.callback(collector.shutdown)
    batches = iter(collector)
    first = next(batches)
    if options:
        return lambda: collector.update_policy_weights_() or first
    return lambda: (next(batches), collector.update_policy_weights_(policy))[0]


def _pooled(cleanup: ExitStack, exchange: str) -> Call:
    pool = envs.AsyncEnvPool(
        [partial(Payload, 7)] * 8, backend="multiprocessing", exchange=exchange
    )
    cleanup.callback(pool.close)
    return partial(pool.rollout, 100, break_when_any_done=False)


class Workers(Mirrored):
    """Weights sent to two collecting workers; 100 steps of eight pooled envs."""

    multiprocess = True
    recipes = Recipes(
        {
            "AsyncEnvPool queue": lambda up: _pooled(up, "queue"),
            "AsyncEnvPool shm": lambda up: _pooled(up, "shm"),
            "MultiAsyncCollector": lambda up: _updating(
                up, collectors.MultiAsyncCollector, [1024] * 3, 64
            ),
            "MultiProcessWeightSyncScheme": lambda up: _updating(
                up,
                collectors.MultiSyncCollector,
                [64] * 64,
                20,
                weight_sync_schemes={"policy": api("weight_update").MultiProcessWeightSyncScheme()},
            ),
        }
    )
    upstream = {
        "AsyncEnvPool queue": "test_async_env_pool_rollout[queue]",
        "AsyncEnvPool shm": "test_async_env_pool_rollout[shm]",
        "MultiAsyncCollector": "test_async_weight_update",
        "MultiProcessWeightSyncScheme": "test_multiprocess_weight_update",
    }

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe(self.cleanup)

    def time_call(self, *_: str) -> TensorDictBase:
        return self.call()
