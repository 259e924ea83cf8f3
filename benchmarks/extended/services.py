"""What carries messages between a training run's parts, and what records it."""

import os
import queue
import tempfile
from contextlib import ExitStack
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl import envs

from ..support import parts
from ..support.parts import LANES, OBS, STEPS
from ..support.recipes import Call, Family, Recipes, api


def _mailbox() -> Any:
    return api("_comm").Mailbox(queue.Queue(), queue.Queue)


def _mailing() -> Call:
    box, message = _mailbox(), parts.randn(observation=OBS)
    clients = [box.client() for _ in range(LANES)]

    def round_trip() -> list[TensorDictBase]:
        answers = [client.submit(message) for client in clients]
        for payload, callback in zip(*box.drain(LANES)[:2], strict=True):
            box.resolve(callback, payload)
        return [answer.result() for answer in answers]

    return round_trip


def _publishing() -> Call:
    weights = TensorDict.from_module(parts.actor()).data.clone()
    block = api("_comm").SharedBlock(weights.clone().share_memory_())
    return lambda: block.wait(block.publish(weights) - 1)


def _extracting() -> Call:
    strategy, source, target = api("weight_update").WeightStrategy(), parts.actor(), parts.actor()

    def move() -> TensorDictBase:
        strategy.apply_weights(target, weights := strategy.extract_weights(source))
        return weights

    return move


def _grouping() -> Call:
    advantage = api("objectives.llm").MCAdvantage(8, prompt_key="group", trajectory_return="sum")
    answers = [
        parts.steps(STEPS).set("group", torch.zeros(STEPS, dtype=torch.int64)) for _ in range(8)
    ]
    return lambda: [advantage.inv(answer.copy()) for answer in answers][-1]


def _filming(cleanup: ExitStack) -> Call:
    record = api("record")
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd()))
    recorder = record.VideoRecorder(
        record.CSVLogger("run", folder), "film", skip=1, make_grid=False
    )
    camera = parts.Sensors((), pixels=torch.zeros(3, 84, 84, dtype=torch.uint8))
    env = envs.TransformedEnv(camera, recorder)
    return lambda: (env.rollout(STEPS), recorder.dump())[0]


class Exchange(Family):
    """One round: 16 messages and their answers, a policy's weights, a group of answers, a film."""

    recipes = Recipes(
        {
            "MCAdvantage": lambda _: _grouping(),
            "Mailbox": lambda _: _mailing(),
            "SharedBlock": lambda _: _publishing(),
            "VideoRecorder": lambda up: _filming(up),
            "WeightStrategy": lambda _: _extracting(),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe(self.cleanup)

    def time_round(self, *_: str) -> Any:
        return self.call()
