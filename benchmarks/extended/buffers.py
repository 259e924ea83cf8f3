"""The samplers, writers, storages and buffers that the core set lacks."""

import os
import pickle
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl import data, envs
from torchrl.data import replay_buffers as rb

from ..support import compat, parts
from ..support.parts import BATCH, STEPS
from ..support.recipes import Call, Family, Recipes, api
from ..support.sizes import sized

ROWS, EPISODE = 10_000, 50
EPISODES = {"traj_key": ("collector", "traj_ids")}
PRIORITY = {"alpha": 0.7, "beta": 0.5}


def _rows(count: int = ROWS) -> TensorDict:
    rows = parts.steps(count, episode=EPISODE).set("td_error", torch.rand(count) + 0.1)
    rows.update(parts.randn(count, desired_goal=3, achieved_goal=3))
    rows["next"].update(parts.randn(count, desired_goal=3, achieved_goal=3))
    return rows.update(
        {"policy_version": torch.arange(count) % 4, "group": torch.arange(count) // 8}
    )


def _full(kind: Any = None, rows: int = ROWS, **options: Any) -> Any:
    rows = sized(rows, "rows")
    options = {
        "storage": data.LazyTensorStorage(rows),
        "batch_size": sized(BATCH, "rows"),
    } | options
    buffer = (kind or data.TensorDictReplayBuffer)(**options)
    buffer.extend(_rows(rows))
    return buffer


def _native(make: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    compat.require_extension()
    return make(*arguments, **PRIORITY, **options)


def _prioritized(kind: Any) -> Any:
    return _native(_full, kind)


def _ensemble() -> Any:
    return data.ReplayBufferEnsemble(_full(), _full(), p=[0.5, 0.5], batch_size=BATCH)


def _offline_and_online() -> Any:
    buffer = data.OfflineToOnlineReplayBuffer(
        _full(data.ReplayBuffer), online_capacity=ROWS, batch_size=BATCH
    )
    buffer.extend(_rows())
    return buffer


def _hindsight() -> Any:
    return _full(
        partial(
            data.HERReplayBuffer,
            lambda td: (td["achieved_goal"] - td["desired_goal"]).norm(dim=-1, keepdim=True),
        )
    )


def _compressed(rows: int = 64) -> Any:
    return _full(
        data.ReplayBuffer,
        rows,
        storage=data.CompressedListStorage(sized(rows, "rows")),
        batch_size=16,
    )


def _transformed() -> Any:
    """Each row is scaled on its way in and on its way out."""
    keys = {"in_keys": ["observation"], "in_keys_inv": ["observation"]}
    return _full(data.ReplayBuffer, transform=envs.ObservationNorm(0.0, 2.0, **keys))


def _staleness() -> Any:
    sampler = rb.StalenessAwareSampler(max_staleness=2)
    sampler.consumer_version = 3
    return sampler


def _best() -> Any:
    return _full(rows=1000, writer=data.TensorDictMaxValueWriter(rank_key="td_error"))


class Sample(Family):
    """One batch of 256 from a full buffer of 10,000 transitions, in episodes of 50."""

    recipes = Recipes(
        {
            "CompressedListStorage": lambda: _compressed(),
            "HERReplayBuffer": lambda: _hindsight(),
            "LazyStackStorage": lambda: _full(
                data.ReplayBuffer, 1000, storage=data.LazyStackStorage(sized(1000, "rows"))
            ),
            "OfflineToOnlineReplayBuffer": lambda: _offline_and_online(),
            "PrioritizedReplayBuffer": lambda: _prioritized(data.PrioritizedReplayBuffer),
            "PrioritizedSliceSampler": lambda: _full(
                sampler=_native(
                    data.PrioritizedSliceSampler, sized(ROWS, "rows"), slice_len=STEPS, **EPISODES
                )
            ),
            "RateLimitedReplayBuffer": lambda: _full(
                data.RateLimitedReplayBuffer, samples_per_insert=1e9
            ),
            "ReplayBuffer prefetch": lambda: _full(data.ReplayBuffer, prefetch=2),
            "ReplayBuffer with transforms": lambda: _transformed(),
            "ReplayBufferEnsemble": lambda: _ensemble(),
            "Sequence": lambda: _full(sample_unit=rb.Sequence(STEPS), batch_size=STEPS),
            "SliceSampler cached": lambda: _full(
                sampler=data.SliceSampler(slice_len=STEPS, cache_values=True)
            ),
            "SliceSampler loose": lambda: _full(
                sampler=data.SliceSampler(slice_len=64, strict_length=False, **EPISODES)
            ),
            "SliceSamplerWithoutReplacement": lambda: _full(
                sampler=data.SliceSamplerWithoutReplacement(
                    num_slices=8, drop_last=True, **EPISODES
                )
            ),
            "StalenessAwareSampler": lambda: _full(sampler=_staleness()),
            "StreamingSliceSampler": lambda: _full(
                sampler=rb.StreamingSliceSampler(slice_len=STEPS)
            ),
            "SubgoalTriplet": lambda: _full(sample_unit=rb.SubgoalTriplet(), batch_size=64),
            "TensorStorage": lambda: _full(
                storage=data.TensorStorage(_rows().set("index", torch.arange(ROWS)))
            ),
            "Transition": lambda: _full(sample_unit=rb.Transition()),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe().sample

    def time_sample(self, *_: str) -> TensorDictBase:
        return self.call()


def _extending(buffer: Any, count: int = 100) -> Call:
    return parts.on(buffer.extend, _rows(sized(count, "rows")))


def _adding(buffer: Any) -> Call:
    return parts.on(buffer.add, _rows(1)[0])


def _rising(buffer: Any, count: int) -> Call:
    rows = _rows(count)

    def write() -> Any:
        rows["td_error"] += 1  # so that each row displaces one
        return buffer.extend(rows.copy()) if count > 1 else buffer.add(rows[0])

    return write


def _consuming() -> Call:
    buffer, rows = _full(data.ReplayBuffer, sampler=rb.ConsumingSampler()), _rows(BATCH)
    return lambda: (buffer.sample(), buffer.extend(rows))


def _reprioritizing() -> Call:
    buffer = _prioritized(data.TensorDictPrioritizedReplayBuffer)
    batch = buffer.sample()
    return lambda: buffer.update_tensordict_priority(batch) or batch


def _lowering_the_top() -> Call:
    """Each call lowers the highest priority, after which the sampler looks for the next."""
    sampler = _native(data.PrioritizedSampler, sized(ROWS, "rows"), max_priority_within_buffer=True)
    buffer, index = _full(data.ReplayBuffer, sampler=sampler), torch.arange(BATCH)

    def update() -> torch.Tensor:
        buffer.update_priority(index, torch.full((BATCH,), 10.0))
        buffer.update_priority(index, torch.full((BATCH,), 0.1))
        return torch.as_tensor(sampler.default_priority)

    return update


def _patching() -> Call:
    buffer = _full(data.ReplayBuffer, writer=data.RoundRobinWriter(track_generations=True))
    info = buffer.sample(return_info=True)[1]
    patch = {"td_error": torch.rand(BATCH)}
    return lambda: (
        buffer.update_if_present(
            index=info["index"], generation=info["index_generation"], patch=patch
        ).updated_count
    )


def _in_lanes() -> Call:
    buffer = data.TensorDictReplayBuffer(storage=data.LazyTensorStorage(ROWS, ndim=2))
    return parts.on(buffer.extend, parts.steps(8, EPISODE))


def _rewriting() -> Call:
    buffer = _full(data.ReplayBuffer)
    return lambda: buffer.write_all(buffer.read_all_in_order()) or buffer[:8]


def _refilling(buffer: Any) -> Call:
    rows = _rows(BATCH)
    return lambda: buffer.empty() or buffer.extend(rows.copy())


class Write(Family):
    """One write into a full buffer: 100 transitions, one, or the changes to a sampled batch."""

    recipes = Recipes(
        {
            "CompressedListStorage": lambda: _extending(_compressed(), 8),
            "ConsumingSampler": lambda: _consuming(),
            "LazyStackStorage": lambda: _extending(
                _full(data.ReplayBuffer, 1000, storage=data.LazyStackStorage(sized(1000, "rows")))
            ),
            "LazyTensorStorage lanes": lambda: _in_lanes(),
            "ListStorage add": lambda: _adding(
                _full(data.ReplayBuffer, 1000, storage=data.ListStorage(sized(1000, "rows")))
            ),
            "OfflineToOnlineReplayBuffer": lambda: _extending(_offline_and_online()),
            "PrioritizedSampler add": lambda: _adding(
                _prioritized(data.TensorDictPrioritizedReplayBuffer)
            ),
            "PrioritizedSampler empty": lambda: _refilling(
                _prioritized(data.TensorDictPrioritizedReplayBuffer)
            ),
            "PrioritizedSampler max_priority_within_buffer": lambda: _lowering_the_top(),
            "PrioritizedSliceSampler": lambda: _extending(
                _full(
                    sampler=_native(
                        data.PrioritizedSliceSampler,
                        sized(ROWS, "rows"),
                        slice_len=STEPS,
                        **EPISODES,
                    )
                )
            ),
            "ReplayBuffer add with transforms": lambda: _adding(_transformed()),
            "ReplayBuffer empty": lambda: _refilling(_full(data.ReplayBuffer)),
            "ReplayBuffer extend with transforms": lambda: _extending(_transformed()),
            "ReplayBuffer update_if_present": lambda: _patching(),
            "ReplayBuffer write_all": lambda: _rewriting(),
            "RoundRobinWriter add": lambda: _adding(_full(data.ReplayBuffer)),
            "TensorDictMaxValueWriter": lambda: _rising(_best(), 100),
            "TensorDictMaxValueWriter add": lambda: _rising(_best(), 1),
            "TensorDictPrioritizedReplayBuffer update": lambda: _reprioritizing(),
            "TensorDictRoundRobinWriter add": lambda: _adding(_full()),
        }
    )

    def time_write(self, *_: str) -> Any:
        return self.call()


def _query(make: Callable[[Any], Any]) -> Call:
    return partial(_full(rows=2000).query, make(api("data.replay_buffers.query").traj))


def _forest() -> Call:
    path = parts.steps(STEPS).select("observation", "action", "done", "terminated", "next")

    def grow() -> int:
        forest = data.MCTSForest(observation_keys=["observation"])
        forest.extend(path.copy())
        return len(forest)

    return grow


def _lookup() -> Call:
    rows = parts.randn(BATCH, key=4, value=8)
    store = data.TensorDictMap.from_tensordict_pair(
        rows.select("key"), rows.select("value"), ["key"], max_size=ROWS
    )
    store[rows.select("key")] = rows.select("value")
    return parts.on(store.__getitem__, rows.select("key"))


def _annealing() -> Call:
    schedules = api("data.replay_buffers.scheduler")
    sampler = _native(data.PrioritizedSampler, sized(ROWS, "rows"))
    steps = schedules.SchedulerList(
        [
            schedules.LinearScheduler(sampler, "beta", 1.0, 10**9),
            schedules.StepScheduler(sampler, "beta", gamma=1.0),
            schedules.LambdaScheduler(sampler, "beta", lambda _: 1.0),
        ]
    )
    return lambda: steps.step() or sampler.beta


class Inspect(Family):
    """What a training loop asks of its data besides batches: queries, lookups and figures."""

    recipes = Recipes(
        {
            "BinaryToDecimal": lambda: partial(
                data.BinaryToDecimal(8, "cpu", torch.int64, True), torch.randn(BATCH, 32)
            ),
            "MCTSForest extend": lambda: _forest(),
            "RandomProjectionHash": lambda: partial(
                data.RandomProjectionHash(), torch.randn(BATCH, 64)
            ),
            "ReplayBuffer stats": lambda: _full(data.ReplayBuffer).stats,
            "SchedulerList": lambda: _annealing(),
            "SipHash": lambda: partial(data.SipHash(), torch.randn(BATCH, 16)),
            "StorageDataset": lambda: partial(
                _full().storage.as_dataset().__getitems__, list(range(BATCH))
            ),
            "TensorDictMap": lambda: _lookup(),
            "TrajectoryPredicate": lambda: _query(
                lambda t: (t.reward.sum() > 0) & (t.length >= EPISODE) | ~(t.reward.max() < 3)
            ),
            "TrajectoryPredicate steps": lambda: _query(
                lambda t: (t.reward > 2).any() & (t.observation.mean() <= 1)
            ),
            "VocabTailActionTokenizer": lambda: partial(
                api("data.vla").VocabTailActionTokenizer().encode, torch.rand(BATCH, 8, 7)
            ),
        }
    )

    def time_call(self, *_: str) -> Any:
        return self.call()


class Persist(Family):
    """A buffer of 2,000 transitions saved and restored: by its state, on disk, or by pickle."""

    variants = {"through": ["state_dict", "files", "pickle"]}
    recipes = Recipes(
        {
            "ConsumingSampler": lambda: _full(
                data.ReplayBuffer, 2000, sampler=rb.ConsumingSampler()
            ),
            "PrioritizedSampler": lambda: _full(
                rows=2000, sampler=_native(data.PrioritizedSampler, sized(2000, "rows"))
            ),
            "SamplerWithoutReplacement": lambda: _full(
                rows=2000, sampler=data.SamplerWithoutReplacement()
            ),
            "SliceSampler": lambda: _full(rows=2000, sampler=data.SliceSampler(slice_len=STEPS)),
        }
    )

    def prepare(self, recipe: Any, *variant: Any) -> Call:
        buffer = recipe()
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd()))
        return {
            "state_dict": lambda: buffer.load_state_dict(buffer.state_dict()) or len(buffer),
            "files": lambda: buffer.dumps(folder) or buffer.loads(folder) or len(buffer),
            "pickle": lambda: len(pickle.loads(pickle.dumps(buffer))),
        }[variant[0]]

    def time_round_trip(self, *_: str) -> int:
        return self.call()
