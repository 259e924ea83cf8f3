"""What a script waits for before its first step."""

import subprocess
import sys
from functools import partial
from typing import Any, cast

from torchrl.envs import GymEnv, ParallelEnv

from ..support import collecting, device
from ..support.about import About
from ..support.base import Extended, extended

# Has torch alone, and answers each line with the status of a child that imports the rest.
IMPORTER = """
import os, sys, torch
print(flush=True)
for line in sys.stdin:
    if os.fork() == 0:
        os.dup2(2, 1)
        exec(line)
        os._exit(0)
    print(os.wait()[1], flush=True)
"""
IMPORTS = (
    "import torchrl.collectors, torchrl.data, torchrl.envs, torchrl.modules, torchrl.objectives"
)
FRAMES = 20


class Import(Extended):
    """TorchRL and tensordict imported after torch, which every script and worker pays."""

    def about(self) -> About:
        return extended()

    def setup(self) -> None:
        device.start_on_cpu()
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [sys.executable, "-c", IMPORTER]
        self.importer = cast(Any, subprocess.Popen(command, text=True, bufsize=1, **pipes))
        self.cleanup.callback(self.importer.communicate)
        self.importer.stdout.readline()

    def run(self, code: str) -> None:
        print(code, file=self.importer.stdin)
        if self.importer.stdout.readline() != "0\n":
            raise RuntimeError(f"`{code}` failed in a fresh process")

    def time_import(self) -> None:
        self.run(IMPORTS)


class FirstBatch(Extended):
    """Two workers spawned, up to 20 frames of Pendulum from them: the wait before any training."""

    params = (["parallel_env", "sync_collector"],)
    param_names = ("through",)
    timeout = 600

    def about(self, through: str) -> About:
        return extended(multiprocess=True)

    def setup(self, through: str) -> None:
        device.start_on_cpu()
        self.pendulum = partial(GymEnv, "Pendulum-v1")
        self.pendulum().close()  # so that the first call imports no more than the next
        self.start = {"parallel_env": self.parallel_env, "sync_collector": self.collector}[through]

    def parallel_env(self) -> Any:
        env = ParallelEnv(collecting.WORKERS, self.pendulum)
        env.set_seed(device.SEED)
        self.cleanup.callback(env.close)
        return env.rollout(FRAMES // collecting.WORKERS)

    def collector(self) -> Any:
        return next(iter(collecting.sync(self.pendulum, FRAMES, self.cleanup)))

    def time_first_batch(self, *_: str) -> Any:
        # Stopping the workers is no part of it: they idle until `teardown`.
        return self.start()
