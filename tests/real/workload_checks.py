"""For work_checks.py: the extended cases that mirror upstream's workloads."""

import multiprocessing
from pathlib import Path

import torch

# The check needs the code path, not the size.
SMALLER = {
    "AsyncPool": {"transitions": 40},
    "CompiledPolicy": {"lanes": 4},
    "NonTensorRollout": {"steps": 30},
    "Resets": {"rows": 4},
}


def workers():
    return len(multiprocessing.active_children())


def overwrites(buffer, call, key):
    """The rows of a full buffer that one call replaces."""
    assert len(buffer) == buffer.storage.max_size
    buffer[:][key].fill_(-7)
    call()
    return int((buffer[:][key].flatten(1) != -7).any(1).sum())


def into_buffer(case, call, workload):
    frames = 64 if workload == "sync_payload" else 100
    assert overwrites(case.buffer, call, ("next", "reward")) == frames
    key, shape = {
        "state": ("position", (8,)),
        "pixels": ("pixels", (210, 160, 3)),
        "payload": ("observation", (65536,)),
    }[workload.partition("_")[2]]
    assert case.buffer[0][key].shape == shape
    assert workers() >= 2 if workload.startswith("sync") else not workers()


def preempt(case, call):
    batch = call()
    assert batch.shape == (2, 50) and case.collector.preemptive_threshold == 0.9
    assert (batch["collector", "traj_ids"] >= 0).sum() >= 50


def compact(case, call, size):
    batch = call()
    assert batch["observation"].shape == (4, 32, {"256KiB": 65536, "1MiB": 262144}[size])
    assert ("next", "observation") not in batch.keys(True) and workers() == 4


def images(case, call, writer, frames):
    assert overwrites(case.buffer, call, ("next", "reward")) == frames
    assert case.buffer[0]["next", "pixels"].shape == (4, 84, 84) and case.buffer[0]["pixels"].any()
    assert (next(case.batches) is None) == (writer == "collector")


def compiled_policy(case, call):
    with torch._dynamo.config.patch(error_on_recompile=True):
        batch = call()
    assert batch["observation"].shape == (case.lanes, 8, 1024)
    assert batch["action"].abs().max() <= 1 and torch._dynamo.utils.counters["stats"]


def non_tensor(case, call, kind, ending):
    frames = call()
    assert frames.shape == ((case.steps,) if kind == "single" else (2, case.steps))
    lane = frames if kind == "single" else frames[1]
    assert list(lane["next", "number"]) == list(range(1, case.steps + 1))
    assert workers() == (2 if kind.startswith("parallel") else 0)
    assert kind == "single" or case.env._use_buffers == kind.endswith("buffers")
    assert case.stop == (ending == "stop_when_done")


def async_pool(case, call, exchange):
    sent, send = [], case.pool.async_step_and_maybe_reset_send
    vars(case.pool)["async_step_and_maybe_reset_send"] = lambda td: (sent.append(len(td)), send(td))
    call()
    assert sum(sent) == case.transitions and workers() == 8 and case.pool.exchange == exchange


def stack_frames(case, call, frames, padding):
    stacked = call().unflatten(-1, (frames, 8))
    assert torch.equal(stacked[:, 100], case.steps[:, 101 - frames : 101])
    assert torch.equal(stacked[:, 0, 0], case.steps[:, 0] * (padding == "same"))


def stack_sampled(case, call):
    assert torch.equal(call()["pixels_cat"][:, 9], case.batch["pixels"][:, 6:10].flatten(1, 2))
    assert "pixels_cat" not in case.batch


def action_chunks(case, call, episodes):
    case.batch["next", "done"][:, 2] = True
    result = call()
    chunks, padded = result[case.transform.chunk_key], result[case.transform.pad_key]
    assert torch.equal(chunks[:, 5], case.batch["action"][:, 5:13])
    assert bool(padded[:, 0].any()) == (episodes == "done_aware")
    assert set(case.batch.keys()) == {"action", "next"}


def preprocess(case, call, backend, image, count):
    result = call()
    assert case.images.shape == (count, 3, *map(int, image.split("x")))
    assert result.shape == (count, 3, 224, 224) and result.float().std() > 1
    assert case.preprocess.backend == backend


def value_transform(case, call, name, mode):
    with torch._dynamo.config.patch(error_on_recompile=True):
        torch.testing.assert_close(call(), case.values, atol=2e-3, rtol=2e-3)
    assert case.values.numel() == 2**20 and case.transform(torch.tensor(100.0)) < 10
    assert bool(torch._dynamo.utils.counters["stats"]) == (mode == "compiled")


def dreamer(case, call, mode):
    with torch._dynamo.config.patch(error_on_recompile=True):
        value = call()[0]["loss_value"]
    assert torch.isfinite(value).all() and value.requires_grad
    assert isinstance(case.loss, torch._dynamo.OptimizedModule) == (mode == "compiled")


def resets(case, call, cell, backend, mode):
    """After a reset, the output is that of a run that starts there."""
    with torch._dynamo.config.patch(error_on_recompile=True):
        features = call()["feat"]
    assert features.shape == (case.rows, 128, 512) and "feat" not in case.batch
    row, step, _ = case.batch["is_init"].nonzero()[0].tolist()
    fresh = getattr(case.module, cell)(case.batch["obs"][row, step][None, None])[0]
    torch.testing.assert_close(features[row, step], fresh[0, 0].detach(), atol=1e-4, rtol=1e-3)
    assert case.module.recurrent_backend == backend


def within_episodes(steps, episode, width):
    episodes = steps.reshape(256, width) // episode
    return bool((episodes == episodes[:, :1]).all()) and len(episodes.unique()) > 30


def sequences(case, call, cache="hot", episode=256, rows=1_000_000):
    before = case.buffer.storage._mutation_revision
    index, info = call()
    assert len(case.buffer) == rows and within_episodes(index, episode, 109)
    assert not info["validity_mask"].all() and index.max() == rows - 1
    assert (case.buffer.storage._mutation_revision != before) == (cache != "hot")


def lane_sequences(case, call, lanes):
    (steps, lane), _ = call()
    assert case.buffer.storage.shape == (100_000, lanes) and within_episodes(steps, 256, 109)
    assert len(lane.unique()) == lanes


def slices(case, call, ends, episode, rows):
    (index,), _ = call()
    assert len(case.storage) == rows and within_episodes(index, episode, 8)
    assert (index.reshape(256, 8).diff() == 1).all()
    assert case.sampler.cache_values == (ends == "cached")


def prompt_groups(case, call, rows):
    batch = call()
    assert len(case.buffer) == rows and torch.equal(batch["prompt"], batch["value"] % 64)
    assert batch["prompt"].unique(return_counts=True)[1].tolist() == [8] * 8


def dataset(case, call):
    items = call()
    assert len(items) == 256 and items[0]["input_ids"].shape == (128,)
    assert "metadata.score" in items[0] and len(call()) == 256


def favours_late_rows(index, rows):
    return len(index) == 65536 and 0.56 < index.double().mean() / rows < 0.64


def priority_tree(case, call, rows):
    assert favours_late_rows(call()[0], rows)


def mixed_devices(case, call, storage, sampler):
    batch = call()
    assert favours_late_rows(batch["index"], 1_000_000)
    assert torch.equal(batch["obs"][:, 0].long(), batch["index"])
    assert bool(list(Path().rglob("*.memmap"))) == (storage == "memmap")


def write(case, call, form, batch):
    rows = len(case.steps)
    assert not case.storage[:]["pixels"].any()
    call()
    assert (case.storage[:rows] == torch.stack(case.steps)).all()
    assert len(case.storage) == 2 * rows and not case.storage[rows:]["pixels"].any()
    assert ("Lazy" in type(case.batch()).__name__) == form.startswith("lazy")
    assert (case.batch() is case.batch()) == (not form.endswith("first"))


def generations(case, call):
    everything = torch.arange(10_000)
    before = case.buffer.writer.generations_of(everything).clone()
    call()
    assert (case.buffer.writer.generations_of(everything) == before + 1).all()


def save(case, call, storage, rows):
    case.buffer[:]["a"].fill_(3)
    call()
    case.buffer[:]["a"].fill_(5)
    case.buffer.loads(case.path)
    assert len(case.buffer) == rows and (case.buffer[:]["a"] == 3).all()


def load(case, call, storage, rows):
    for _ in range(2):
        case.buffer[:]["a"].fill_(5)
        call()
        assert len(case.buffer) == rows and not case.buffer[:]["a"].any()


CHECKS = {
    "extended.collectors.IntoBuffer": into_buffer,
    "extended.collectors.Preempt": preempt,
    "extended.collectors.CompactObservations": compact,
    "extended.collectors.Images": images,
    "extended.collectors.CompiledPolicy": compiled_policy,
    "extended.envs.NonTensorRollout": non_tensor,
    "extended.envs.AsyncPool": async_pool,
    "extended.transforms.StackFrames": stack_frames,
    "extended.transforms.StackSampledFrames": stack_sampled,
    "extended.transforms.ActionChunks": action_chunks,
    "extended.transforms.PreprocessImages": preprocess,
    "extended.objectives.ValueTransform": value_transform,
    "extended.objectives.DreamerV3Value": dreamer,
    "extended.recurrent": resets,
    "extended.sampling.Sequences": sequences,
    "extended.sampling.CompiledSequences": sequences,
    "extended.sampling.LaneSequences": lane_sequences,
    "extended.sampling.Slices": slices,
    "extended.sampling.PromptGroups": prompt_groups,
    "extended.sampling.Dataset": dataset,
    "extended.sampling.PriorityTree": priority_tree,
    "extended.sampling.MixedDevices": mixed_devices,
    "extended.storage.Write": write,
    "extended.storage.Generations": generations,
    "extended.storage.Save": save,
    "extended.storage.Load": load,
}
