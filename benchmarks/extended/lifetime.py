"""What a warm loop hides: construction, the first call, and calls after long use."""

import os
import statistics
import time
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torchrl import data, envs, objectives
from torchrl.objectives.value import GAE

from ..support import collecting, compat, device, parts
from ..support.parts import BATCH, LANES, OBS, STEPS
from ..support.recipes import Call, Family, Recipes, skipping_absent

# Calls before an object counts as old, and the turns in which it is compared with a new one.
LONG_USE, TURNS, CALLS_IN_TURN = 2000, 60, 5


def _stepping(env: Any) -> Call:
    state = [env.reset()]

    def step() -> Any:
        done, state[0] = env.step_and_maybe_reset(env.rand_action(state[0]))
        return done

    return step


def _transformed() -> Any:
    chain = envs.Compose(
        envs.ObservationNorm(torch.zeros(OBS), torch.ones(OBS), ["observation"]),
        envs.RewardSum(),
        envs.StepCounter(100),
    )
    return envs.TransformedEnv(parts.one_lane(), chain)


def _turning(prioritized: bool = False) -> Call:
    if prioritized:
        compat.require_extension()
    sampler = data.PrioritizedSampler(1000, 0.7, 0.5) if prioritized else data.RandomSampler()
    buffer = data.TensorDictReplayBuffer(storage=data.LazyTensorStorage(1000), sampler=sampler)
    rows = parts.randn(STEPS, observation=OBS)
    return lambda: (buffer.extend(rows.copy()), buffer.sample(STEPS))


def _collecting(cleanup: ExitStack) -> Call:
    return partial(next, iter(collecting.single(parts.one_lane(), 1, cleanup)))


def _dqn() -> Call:
    loss = objectives.DQNLoss(parts.q_actor(), delay_value=False)
    return parts.on(loss, parts.steps(STEPS, discrete=True))


def _learning(kind: Any) -> Call:
    loss = kind(parts.actor(), parts.q_value())
    objectives.SoftUpdate(loss, tau=0.005)
    return parts.on(loss, parts.steps(BATCH))


MADE = Recipes(
    {
        "Collector": lambda up: _collecting(up),
        "DQNLoss": lambda _: _dqn(),
        "GAE": lambda _: parts.on(
            GAE(gamma=0.99, lmbda=0.95, value_network=parts.value()), parts.steps(LANES, STEPS)
        ),
        "GymEnv": lambda _: _stepping(envs.GymEnv("Pendulum-v1")),
        "PrioritizedSampler": lambda _: _turning(prioritized=True),
        "SACLoss": lambda _: _learning(objectives.SACLoss),
        "SerialEnv": lambda _: _stepping(envs.SerialEnv(4, parts.one_lane)),
        "TensorDictReplayBuffer": lambda _: _turning(),
        "TransformedEnv": lambda _: _stepping(_transformed()),
    }
)
# One of each kind, for the costly cases.
CHIEF = Recipes(
    {
        "Collector": lambda up: _collecting(up),
        "DQNLoss": lambda _: _dqn(),
        "TensorDictReplayBuffer": lambda _: _turning(),
        "TransformedEnv": lambda _: _stepping(_transformed()),
    }
)


def _first_use(recipe: Any) -> Any:
    with ExitStack() as cleanup:
        return recipe(cleanup)()


class FirstUse(Family):
    """An object made and called once, in a process that has made one before."""

    recipes = MADE

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return partial(_first_use, recipe)

    def time_first_use(self, *_: str) -> Any:
        return self.call()


class FirstInProcess(Family):
    """The same in a fork that has only imported TorchRL, for what is done once in a process."""

    recipes = CHIEF

    def prepare(self, recipe: Any, *_: Any) -> Call:
        def in_fork() -> bool:
            if not (child := os.fork()):
                try:
                    _first_use(recipe)
                    os._exit(0)
                finally:
                    os._exit(1)
            if os.waitpid(child, 0)[1]:
                _first_use(recipe)  # for its error
                raise RuntimeError("it fails in a fresh process")
            return True

        return in_fork

    def time_first_use(self, *_: str) -> bool:
        return self.call()


class Aged(Family):
    """The time of calls after 2,000 others, over that of a new object's. The two take turns."""

    unit = "ratio"
    recipes = CHIEF

    def setup(self, recipe: str, *_: Any) -> None:
        device.start_on_cpu()
        with skipping_absent():
            self.make = partial(self.recipes[recipe], self.cleanup)
            self.old = self.make()
            for _call in range(LONG_USE):
                self.old()

    def track_late_over_early(self, *_: str) -> float:
        new = self.make()
        return statistics.median(_seconds(self.old) / _seconds(new) for _ in range(TURNS))


class Late(Family):
    """A call after 2,000 others, which also shows state that all objects of a class share."""

    recipes = CHIEF

    def prepare(self, recipe: Any, *_: Any) -> Call:
        call = recipe(self.cleanup)
        for _call in range(LONG_USE):
            call()
        return call

    def time_late(self, *_: str) -> Any:
        return self.call()


def _seconds(call: Call) -> float:
    started = time.perf_counter()
    for _ in range(CALLS_IN_TURN):
        call()
    return time.perf_counter() - started
