"""Stored episodes as data: filtered, copied into a buffer, and saved in the compact formats."""

import os
import tempfile
from functools import partial
from typing import Any

import torch
from torchrl import data

from ..support import parts
from ..support.parts import ACT, BATCH
from ..support.recipes import Call, Family, Recipes, api

ROWS, EPISODE = 2000, 50


def _stored(storage: Any, **options: Any) -> Any:
    buffer = data.ReplayBuffer(storage=storage, batch_size=BATCH, **options)
    buffer.extend(parts.steps(ROWS, episode=EPISODE))
    return buffer


def _filtering() -> Call:
    traj, episodes = data.traj, parts.steps(ROWS, episode=EPISODE)
    wanted = (traj.reward.min() > -3) & (traj.reward.first() != traj.reward.last())
    wanted &= (traj.reward < 10).all()
    return lambda: [
        (found.total_reward, found[:8].observation)
        for found in data.filter_trajectories(episodes, wanted)
    ]


def _prefilling() -> Call:
    prefill = api("data.replay_buffers.offline_to_online").prefill_replay_buffer
    source, target = (_stored(data.LazyTensorStorage(ROWS)) for _ in range(2))
    return lambda: len(prefill(target, source, chunk_size=BATCH))


def _decoding() -> Call:
    tokenizer = api("data.vla").VocabTailActionTokenizer()
    return partial(tokenizer.decode, tokenizer.encode(torch.rand(BATCH, 8, ACT)))


class Read(Family):
    """40 episodes of 50 steps filtered, or copied into a buffer; a batch of actions decoded."""

    recipes = Recipes(
        {
            "prefill_replay_buffer": lambda: _prefilling(),
            "filter_trajectories": lambda: _filtering(),
            "VocabTailActionTokenizer": lambda: _decoding(),
        }
    )

    def time_call(self, *_: str) -> Any:
        return self.call()


def _saved_as(checkpointer: Any) -> Any:
    return _stored(data.LazyTensorStorage(2 * ROWS), checkpointer=checkpointer)


def _compressed() -> Any:
    buffer = data.ReplayBuffer(storage=data.CompressedListStorage(16))
    buffer.extend(parts.randn(16, pixels=(3, 32, 32), action=ACT))
    return buffer


def _best() -> Any:
    writer = data.TensorDictMaxValueWriter(rank_key=("next", "reward"))
    buffer = data.TensorDictReplayBuffer(storage=data.LazyTensorStorage(BATCH), writer=writer)
    buffer.extend(parts.steps(ROWS))
    return buffer


class Save(Family):
    """A buffer written to disk and read back: 2,000 transitions, the best 256, or 16 compressed."""

    recipes = Recipes(
        {
            "CompressedListStorageCheckpointer": lambda: _compressed(),
            "FlatStorageCheckpointer": lambda: _saved_as(data.FlatStorageCheckpointer()),
            "NestedStorageCheckpointer": lambda: _saved_as(data.NestedStorageCheckpointer()),
            "TensorDictMaxValueWriter": lambda: _best(),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        buffer, other = recipe(), recipe()
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd()))
        return lambda: buffer.dumps(folder) or other.loads(folder) or other[:8]

    def time_round_trip(self, *_: str) -> Any:
        return self.call()
