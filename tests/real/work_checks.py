"""Copied into the suite by test_work.py, and run there on real TorchRL, one process for each case.

`Work` runs the case that its parameter names, then checks what the timed call did.
"""

import importlib
import json
import math
import multiprocessing
import os
from pathlib import Path

import torch
from _torchrl_asv_worker.benchmarks import benchmarks_in, combinations
from torchrl.objectives.value import functional

from . import recipe_checks, workload_checks, yardstick_checks
from .support import device

MODULES = json.loads(Path(__file__).with_name("names.json").read_text())


def finite(tensor):
    return bool(torch.isfinite(tensor).all())


def collector(case, call, kind, observation):
    batch = call().clone()
    assert batch.shape == ((2, 50) if kind == "sync" else (100,))
    assert batch["next", "step_count"].max() == 50
    if observation == "pixels":
        assert batch["pixels"].shape[batch.ndim :] == (210, 160, 3)
        assert batch["pixels"].dtype == torch.uint8 and batch["pixels"].any()
    else:
        assert [batch[key].shape[-1] for key in ("position", "velocity", "action")] == [8, 9, 6]
        assert finite(batch["position"]) and batch["position"].std() > 0
    assert not torch.equal(batch["action"], call()["action"])
    assert len(multiprocessing.active_children()) >= (0 if kind == "single" else 2)
    assert case.cycle == (10 if kind == "async" else 1)


def rollout(case, call, kind):
    frames = call()
    assert frames.shape == ((3, 1000) if kind in ("serial", "parallel") else (1000,))
    assert frames["next", "done"].sum() == {"simple": 1, "transformed": 20}.get(kind, 3)
    assert finite(frames["position"])
    assert len(multiprocessing.active_children()) == (3 if kind == "parallel" else 0)


def step_mdp(case, call, layout, *choices):
    before = case.step.clone()
    result = call()
    leaves = result["agent"] if layout == "nested" else result
    kept = {choice.removeprefix("keep_") for choice in choices if choice.startswith("keep_")}
    assert set(leaves.keys()) == kept | {"obs"}
    assert leaves["obs"] == 1
    assert (case.step == before).all()


def estimate(case, call, *parameters):
    """Looped and vectorized forms agree; td0 agrees with its definition."""
    arguments, result = case.arguments, call()
    name = getattr(case, "function", functional.generalized_advantage_estimate).__name__
    if type(case).__name__ == "VectorizedGAE":
        assert isinstance(arguments["gamma"], torch.Tensor) == (parameters[0] == "tensor_gamma")
        name, arguments = f"vec_{name}", arguments | {"gamma": 0.99}
    if name.startswith("td0"):
        expected = arguments["reward"] + 0.95 * arguments["next_state_value"] * ~arguments["done"]
    else:
        other = name.removeprefix("vec_") if name.startswith("vec_") else f"vec_{name}"
        expected = getattr(functional, other)(**arguments)
    torch.testing.assert_close(result, expected, atol=1e-3, rtol=1e-3)
    rows = parameters[1] if len(parameters) == 2 else 1
    shape = (300, 500, 1) if type(case).__name__ == "Estimator" else (rows, 512, 1)
    assert (result[0] if isinstance(result, tuple) else result).shape == shape
    assert 0.05 < arguments["done"].float().mean() < 0.15


def loss(case, call, mode, passes):
    assert case.batch.shape in ((128,), (128, 10))
    # Some losses write outputs into the batch. Each call must replace those, and read no old graph.
    attached = {key: value for key, value in case.batch.items(True, True) if value.requires_grad}
    assert isinstance(case.loss, torch._dynamo.OptimizedModule) == (mode != "eager")
    keys = set(case.batch.keys(True, True))
    gradients = []
    for _ in range(2):
        torch.manual_seed(0)
        with torch._dynamo.config.patch(error_on_recompile=True):
            losses = [value for key, value in call().items() if key.startswith("loss")]
        assert losses and all(map(finite, losses))
        assert any(value.requires_grad for value in losses)
        gradients.append([w.grad.clone() for w in case.weights if w.grad is not None])
    assert set(case.batch.keys(True, True)) == keys
    assert not any(case.batch[key] is value for key, value in attached.items())
    assert bool(gradients[0]) == (passes == "backward")
    if passes == "backward":
        assert all(map(finite, gradients[0])) and any(grad.any() for grad in gradients[0])
        torch.testing.assert_close(*gradients)  # they do not pile up from call to call


def read(case, call, storage, sampler):
    size = 4000 if storage == "list" else 10_000
    epoch = math.ceil(size / 256)
    batches = [call() for _ in range(2 * epoch)]
    assert batches[0]["b", "c"].shape == (256, 3, 32, 32)
    sizes = [len(batch) for batch in batches]
    if sampler == "without_replacement":
        # Setup took the first batch, so the second epoch starts one early.
        second = torch.cat([batch["index"].flatten() for batch in batches[epoch - 1 : -1]])
        assert sorted(second.tolist()) == list(range(size))
        assert case.cycle == epoch and sum(sizes[:epoch]) == size
    else:
        assert set(sizes) == {256}
    assert ({"_weight", "priority_weight"} & set(batches[0].keys()) != set()) == (
        sampler == "prioritized"
    )
    assert bool(list(Path().rglob("*.memmap"))) == (storage == "memmap")


def slices(case, call, storage):
    batch = call().reshape(8, 32)
    assert (batch["traj"] == batch["traj"][:, :1]).all()
    assert (batch["index"].reshape(8, 32).diff() == 1).all()


def populate(case, call, storage, sampler):
    assert len(case.buffer) == 0 and not list(Path().rglob("*.memmap"))
    call()
    assert len(case.buffer) == 400 and case.number == 1
    assert bool(list(Path().rglob("*.memmap"))) == (storage == "memmap")


def extend_and_sample(case, call, capacity, mode):
    assert len(case.buffer) == 0 and case.number == 1
    with torch._dynamo.config.patch(error_on_recompile=True):
        sample = call()
    assert sample.shape == (3, 1) and torch.isin(sample, case.rows).all()
    assert len(case.buffer) == capacity


CHECKS = {
    "collectors": collector,
    "envs.Rollout": rollout,
    "envs.StepMdp": step_mdp,
    "values": estimate,
    "losses": loss,
    "replay_buffers.Sample": read,
    "replay_buffers.Iterate": read,
    "replay_buffers.SampleSlices": slices,
    "replay_buffers.Populate": populate,
    "replay_buffers.ExtendAndSample": extend_and_sample,
    "extended.objectives.TQC": loss,
    **workload_checks.CHECKS,
    **yardstick_checks.CHECKS,
}


class Work:
    params = (list(MODULES),)
    timeout = 900

    def setup(self, name):
        # On a CPU, reduce-overhead is no series of its own, but its code can still be exercised.
        device.require_cuda = lambda what: None
        self.benchmark, self.values = next(
            (benchmark, values)
            for benchmark in benchmarks_in(importlib.import_module(MODULES[name]))
            for known, values in combinations(benchmark)
            if known == name
        )
        self.case = self.benchmark.func.__self__
        vars(self.case).update(workload_checks.SMALLER.get(type(self.case).__name__, {}))
        self.case.setup(*self.values)

    def track_checked(self, name):
        owner = self.benchmark.name.rpartition(".")[0]
        check = recipe_checks.recipe if hasattr(self.case, "recipes") else None
        check = check or CHECKS.get(owner) or CHECKS[owner.rpartition(".")[0]]
        check(self.case, lambda: self.benchmark.func(*self.values), *self.values)
        assert torch.get_num_threads() == 1
        if hasattr(self.case, "teardown"):
            self.case.teardown(*self.values)
        assert multiprocessing.active_children() == []
        assert os.listdir() == []
        return 1
