"""Envs with non-tensor data, and envs that step asynchronously."""

from functools import partial
from typing import Any

import torch
from tensordict import TensorDictBase
from torchrl.envs import ParallelEnv, SerialEnv

from ..support import compat, device, idle_envs
from ..support.about import About
from ..support.base import Extended, extended

POOL_ENVS = 8


def _plain_stacks() -> Any:
    """Equal non-tensor values stay a stack. The default differs between releases."""
    return compat.present("tensordict", "set_capture_non_tensor_stack")(False)


class NonTensorRollout(Extended):
    """1000 steps of an env with a Python value, which takes the slow path that text envs take."""

    params = (
        ["single", "serial", "serial_buffers", "parallel", "parallel_buffers"],
        ["stop_when_done", "reset_when_done"],
    )
    param_names = ("env", "ending")
    steps = 1000

    def about(self, kind: str, ending: str) -> About:
        label = kind.replace("_", "-") + "-no-buffers" * (kind in ("serial", "parallel"))
        upstream = f"test_non_tensor_env_rollout_speed[1000-{label}-{ending == 'stop_when_done'}]"
        return extended(upstream, multiprocess=kind.startswith("parallel"))

    def setup(self, kind: str, ending: str) -> None:
        device.start_on_cpu()
        self.cleanup.enter_context(_plain_stacks())
        make: Any = {
            "single": idle_envs.Counter,
            "serial": partial(SerialEnv, 2, idle_envs.Counter, use_buffers=False),
            "serial_buffers": partial(SerialEnv, 2, idle_envs.Counter, use_buffers=True),
            "parallel": partial(ParallelEnv, 2, idle_envs.Counter, use_buffers=False),
            "parallel_buffers": partial(ParallelEnv, 2, idle_envs.Counter, use_buffers=True),
        }[kind]
        self.env = make()
        self.env.set_seed(device.SEED)
        self.cleanup.callback(self.env.close)
        self.stop = {"stop_when_done": True, "reset_when_done": False}[ending]
        self.env.rollout(3, break_when_any_done=self.stop)

    def time_rollout(self, *_: str) -> TensorDictBase:
        return self.env.rollout(self.steps, break_when_any_done=self.stop)


class AsyncPool(Extended):
    """1024 transitions from an `AsyncEnvPool` of eight idle envs: the cost of its dispatch."""

    params = (["queue", "shm"],)
    param_names = ("exchange",)
    transitions = 1024

    def about(self, exchange: str) -> About:
        return extended(f"test_async_env_pool_dispatch[{exchange}]", multiprocess=True)

    def setup(self, exchange: str) -> None:
        device.start_on_cpu()
        pool_class = compat.present("torchrl.envs", "AsyncEnvPool")
        compat.require_argument(pool_class, "exchange")
        self.cleanup.enter_context(_plain_stacks())
        makers = [partial(idle_envs.Payload, 1)] * POOL_ENVS
        self.pool = pool_class(makers, backend="multiprocessing", exchange=exchange)
        self.cleanup.callback(self.pool.shutdown)
        self._act(self.pool.reset())
        self._take(4 * POOL_ENVS)

    def _act(self, steps: TensorDictBase) -> None:
        steps["action"] = torch.ones(len(steps), 1, dtype=torch.int8)
        self.pool.async_step_and_maybe_reset_send(steps)

    def _take(self, wanted: int) -> None:
        while wanted:
            _, ready = self.pool.async_step_and_maybe_reset_recv(1, max_get=min(wanted, POOL_ENVS))
            self._act(ready)
            wanted -= len(ready)

    def time_transitions(self, *_: str) -> None:
        self._take(self.transitions)
