"""Pools of envs and collectors that do not wait for the slowest env, under upstream's ids."""

import threading
import time
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule
from torchrl import collectors, envs, modules

from ..support import compat, parts
from ..support.about import About
from ..support.idle_envs import Payload
from ..support.recipes import Call, Family, Recipes, api
from . import mirrored

FRAMES, ENVS = 256, 8
_FIRST_USE = threading.Lock()


class _Slow(parts.Sensors):
    """It sleeps for so many seconds in each step and each reset."""

    def __init__(self, step: float, reset: float, **readings: torch.Tensor) -> None:
        super().__init__((), **readings)
        self.waits = step, reset

    def _observe(self, before: TensorDictBase | None) -> dict[str, Any]:
        time.sleep(self.waits[before is None])
        return super()._observe(before)


def _tried(env: Any) -> Any:
    """tensordict binds some methods on their first call, which fails if two threads make it."""
    with _FIRST_USE:
        env.fake_tensordict()
        env.rollout(2)
    return env


def _slow(step: float, reset: float = 0, episode: int = 10**9, **readings: torch.Tensor) -> Any:
    return _tried(_Slow(step, reset, **readings).append_transform(envs.StepCounter(episode)))


def _pool(cleanup: ExitStack, make: Any, count: int, **options: Any) -> Any:
    kind = compat.present("torchrl.envs", "AsyncEnvPool")
    for option in options:
        compat.require_argument(kind, option)
    cleanup.callback((pool := kind([make] * count, **options)).close)
    return pool


def _as_ready(pool: Any, steps: int) -> Call:
    pool.async_step_and_maybe_reset_send(pool.rand_action(pool.reset()))

    def harvest() -> TensorDictBase:
        left = steps
        while left > 0:
            ready = pool.async_step_and_maybe_reset_recv(min_get=1)[1]
            pool.async_step_and_maybe_reset_send(
                ready.set("action", torch.zeros(len(ready), parts.ACT))
            )
            left -= len(ready)
        return ready

    return harvest


def _in_turn(pool: Any, steps: int) -> Call:
    def send(state: TensorDictBase, index: int) -> None:
        action = torch.ones(1, dtype=torch.int8)
        pool.async_step_and_maybe_reset_send(state.set("action", action), env_index=index)

    for index in range(ENVS):
        pool.async_reset_send(env_index=index)
        send(pool.async_reset_recv(env_index=index), index)

    def harvest() -> TensorDictBase:
        for step in range(steps):
            state = pool.async_step_and_maybe_reset_recv(env_index=step % ENVS)[1]
            send(state, step % ENVS)
        return state

    return harvest


def _processes(cleanup: ExitStack, make: Any, count: int, exchange: str, **options: Any) -> Any:
    return _pool(cleanup, make, count, backend="multiprocessing", exchange=exchange, **options)


class Pool(mirrored.Mirrored):
    """Steps from a pool of processes: of 8 idle envs in turn, or of 32 or 64 that sleep."""

    multiprocess = True
    recipes = Recipes(
        {
            "AsyncEnvPool grouped": lambda up: _as_ready(
                _processes(up, partial(_slow, 0.05), 64, "shm", envs_per_worker=4), 512
            ),
            "AsyncEnvPool in turn, queue": lambda up: _in_turn(
                _processes(up, partial(Payload, 7), ENVS, "queue"), 8 * ENVS
            ),
            "AsyncEnvPool in turn, shm": lambda up: _in_turn(
                _processes(up, partial(Payload, 7), ENVS, "shm"), 8 * ENVS
            ),
            "AsyncEnvPool slow reset": lambda up: _as_ready(
                _processes(up, partial(_slow, 0.001, 0.2, 200), 32, "shm"), 2048
            ),
            "AsyncEnvPool ungrouped": lambda up: _as_ready(
                _processes(up, partial(_slow, 0.05), 64, "shm"), 512
            ),
        }
    )
    upstream = {
        "AsyncEnvPool grouped": "test_async_env_pool_multi_env_workers[16-processes-of-4]",
        "AsyncEnvPool in turn, queue": "test_async_env_pool_per_env_dispatch[queue]",
        "AsyncEnvPool in turn, shm": "test_async_env_pool_per_env_dispatch[shm]",
        "AsyncEnvPool slow reset": "test_async_env_pool_fast_step_slow_reset[shm]",
        "AsyncEnvPool ungrouped": "test_async_env_pool_multi_env_workers[64-processes]",
    }

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe(self.cleanup)

    def time_steps(self, *_: str) -> TensorDictBase:
        return self.call()


def _watcher() -> TensorDictModule:
    eyes = modules.ConvNet(3, num_cells=[16, 32], kernel_sizes=[8, 4], strides=[4, 2])
    head = modules.MLP(32 * 9 * 9, parts.ACT, num_cells=[256, 256])
    return TensorDictModule(torch.nn.Sequential(eyes, head), ["pixels"], ["action"])


def _cameras(regime: str) -> list[Any]:
    first_reset, episode = {"uniform": (0, 200), "slow-reset": (0.2, 16)}[regime]
    pixels = torch.rand(3, 84, 84)
    resets = [first_reset] + [0] * (ENVS - 1)
    return [partial(_slow, 0.001, reset, episode, pixels=pixels) for reset in resets]


def _in_step(regime: str) -> Any:
    kind = compat.present("torchrl.collectors", "Collector")
    env = envs.ParallelEnv(ENVS, _cameras(regime))
    return kind(env, _watcher(), frames_per_batch=FRAMES, use_buffers=False)


def _served(regime: str, backend: str = "thread", **options: Any) -> Any:
    kind = compat.present("torchrl.collectors", "AsyncBatchedCollector")
    compat.require_argument(kind, "env_exchange")
    config = api("modules.inference_server").InferenceServerConfig(
        max_batch_size=ENVS, min_batch_size=1, timeout=0.001, service_backend=backend
    )
    return kind(
        _cameras(regime),
        policy_factory=_watcher,
        env_backend="multiprocessing",
        server_config=config,
        **{"transport": "driver", "frames_per_batch": FRAMES} | options,
    )


def _slotted(regime: str, chunk: int) -> Any:
    reply = TensorDict(action=torch.zeros(parts.ACT), policy_version=torch.tensor(0))
    slots = api("modules.inference_server").ProcessSlotTransport(
        TensorDict(pixels=torch.zeros(3, 84, 84)), reply, num_slots=ENVS
    )
    return _served(regime, "process", transport=slots, transition_chunk_size=chunk)


def _batches(cleanup: ExitStack, collector: Any) -> Call:
    cleanup.callback(collector.shutdown)
    return partial(next, iter(collector))


class Pixels(Family):
    """256 frames (32 by queue) from 8 cameras of 1 ms a step; one may take 0.2 s to reset."""

    multiprocess = True
    variants = {"regime": ["uniform", "slow-reset"]}
    recipes = Recipes(
        {
            "AsyncBatchedCollector chunked": lambda regime: _slotted(regime, 64),
            "AsyncBatchedCollector grouped": lambda regime: _served(
                regime, env_exchange="shm", envs_per_worker=4
            ),
            "AsyncBatchedCollector queue": lambda regime: _served(
                regime, env_exchange="queue", frames_per_batch=FRAMES // 8
            ),
            "AsyncBatchedCollector shm": lambda regime: _served(regime, env_exchange="shm"),
            "AsyncBatchedCollector slots": lambda regime: _slotted(regime, 1),
            "ParallelEnv": lambda regime: _in_step(regime),
        }
    )
    # On a CPU, upstream's "integrated" modes are the same work as these.
    upstream = {
        "AsyncBatchedCollector chunked": [
            "async-process-slots-chunked",
            "async-process-slots-integrated",
        ],
        "AsyncBatchedCollector grouped": ["async-shm-grouped", "async-shm-integrated"],
        "AsyncBatchedCollector queue": ["async-queue"],
        "AsyncBatchedCollector shm": ["async-shm"],
        "AsyncBatchedCollector slots": ["async-process-slots"],
        "ParallelEnv": ["parallel"],
    }

    def about(self, recipe: str, *regime: object) -> About:
        modes = self.upstream[recipe]
        ids = [f"test_async_collection_pixels[{mode}-{regime[0]}]" for mode in modes]
        return super().about(recipe)._replace(upstream_ids=ids)

    def prepare(self, recipe: Any, *regime: Any) -> Call:
        return _batches(self.cleanup, recipe(*regime))

    def time_batch(self, *_: str) -> TensorDictBase:
        return self.call()


def _episodic() -> Any:
    return _tried(parts.one_lane().append_transform(envs.StepCounter(10)))


def _threaded(cleanup: ExitStack) -> Call:
    collector = collectors.AsyncBatchedCollector(
        [_episodic] * 4, policy=parts.policy(), frames_per_batch=40, env_backend="threading"
    )
    return _batches(cleanup, collector)


class Threads(Family):
    """About 40 steps of four idle envs, each in a thread of its own."""

    recipes = Recipes(
        {
            "AsyncBatchedCollector": lambda up: _threaded(up),
            "ThreadingAsyncEnvPool": lambda up: _as_ready(
                _pool(up, _episodic, 4, backend="threading"), 40
            ),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe(self.cleanup)

    def time_steps(self, *_: str) -> TensorDictBase:
        return self.call()
