"""For work_checks.py: the extended cases that upstream lacks. Each meter is shown a known fault."""

import itertools
from unittest.mock import patch

import torch
import torchrl
from _torchrl_asv_worker.profiling import tensor_operations

from .support import meters
from .workload_checks import workers

MEGABYTE = 2**20


def draw(case, call, sampler, rows):
    batch = call()
    assert len(case.buffer) == rows and batch.numel() == 256 and batch["index"].max() > rows / 10
    episodes = batch["episode"].reshape(8, 32)
    assert bool((episodes == episodes[:, :1]).all()) == sampler.endswith("slice")
    weighted = {"_weight", "priority_weight"} & set(batch.keys())
    assert bool(weighted) == sampler.startswith("prioritized")


def slices_after_write(case, call, rows):
    before = case.buffer[:]["episode"].clone()
    episodes = call()["episode"].reshape(8, 32)
    assert (episodes == episodes[:, :1]).all() and len(case.buffer) == rows
    assert (case.buffer[:]["episode"] != before).sum() == 100


def extend(case, call, rows):
    index = call()
    assert index.tolist() == list(range(100, 200)) and len(case.buffer) == rows
    assert torch.equal(case.buffer[:]["obs"][index], case.episode["obs"])


def update_priority(case, call, rows):
    case.priority *= 1e12
    call()
    assert torch.isin(case.buffer.sample()["index"], case.index).float().mean() > 0.9


def overhead(case, call, through):
    """Both sides take the same steps of the same simulator, and a slower TorchRL shows."""
    simulator, taken = type(case.simulator.unwrapped), []
    step = simulator.step
    with patch.object(simulator, "step", lambda *given: taken.append(1) or step(*given)):
        case.bare()
        assert len(taken) == 20
        case.wrapped()
        assert len(taken) == 40
        # Time is the number of the simulator's steps, so this is no timed test.
        with patch("time.perf_counter", lambda: len(taken)):
            case.wrapped = lambda: (case.bare(), case.bare())
            assert call() == 2


def training(case, call, algorithm):
    learner = case.learner
    weights = learner.loss.state_dict().items()
    before = {name: weight.clone() for name, weight in weights if torch.is_tensor(weight)}
    losses = [value for key, value in call().items() if key.startswith("loss")]
    after = learner.loss.state_dict()
    moved = [name for name, weight in before.items() if not torch.equal(weight, after[name])]
    assert losses and all(torch.isfinite(value).all() for value in losses)
    assert any(not name.startswith("target") for name in moved)
    assert any(name.startswith("target") for name in moved) == (algorithm != "ppo")
    assert len(learner.buffer) == (200 if algorithm == "ppo" else 400)
    assert {int(state["step"]) for state in learner.optimizer.state.values()} == {8}
    assert learner.buffer[:]["next", "done"].sum() == len(learner.buffer) / 200


def fill(case, call, storage):
    stored = 4000 * (3072 + 20) * (storage != "list")
    assert stored <= call() < stored + 6 * MEGABYTE and len(case.fill(storage)) == 4000
    # Mapped tensors cannot be made while operations are counted, which must not end a profile.
    assert tensor_operations(call) or storage == "memmap"


def collect(case, call, through):
    frames = 100 * 4 * 84 * 84 * 4
    assert case.gather()["pixels"].shape == (100, 4, 84, 84)
    assert frames <= call() < 5 * frames


def estimate(case, call, estimator):
    assert case.timed.function.__name__.startswith("vec_") and call() > 300 * 500 * 4
    for make in (lambda: torch.ones(MEGABYTE), lambda: bytearray(4 * MEGABYTE)):
        in_turn = meters.peak(lambda make=make: [len(make()) for _ in range(3)])
        assert 4 * MEGABYTE <= in_turn < 4.1 * MEGABYTE


def backward(case, call, loss):
    assert not any(weight.grad is not None for weight in case.timed.weights)
    peak = call()
    gradients = sum(w.grad.nbytes for w in case.timed.weights if w.grad is not None)
    assert 0 < gradients < peak < 100 * MEGABYTE


def leak(case, call, loop):
    assert call() == 0
    turn, kept = case.turn, []
    case.turn = lambda: (turn(), kept.append(torch.zeros(MEGABYTE // 64)))
    assert 60 * 1024 <= call() <= 68 * 1024 and len(kept) == 75


def calls_out(values, name):
    torch._dynamo.graph_break()
    return values + len(name)


def branches(values, name):
    return values + len(name) if values.sum() > 0 else values


def branches_in_a_loop(values, name):
    for _ in name:
        values = values + 1 if values.sum() > 0 else values
    return values


def counts(case, call, loss):
    traced = torch._dynamo.utils.counters["stats"]["calls_captured"]
    assert traced > 10 and isinstance(case.traced, torch._dynamo.OptimizedModule)
    assert call() == 0
    names = map(str, itertools.count())
    for faulty in (calls_out, branches, branches_in_a_loop):
        case.counters.clear()
        compiled = torch.compile(faulty, backend="eager")
        case.traced = lambda _, compiled=compiled: compiled(torch.ones(2), next(names))
        case.traced(None)
        assert case.track_graph_breaks() > 0
        assert case.track_recompiles() > 0 or faulty is branches_in_a_loop  # which stays eager


def cold(case, call, loss):
    for _ in range(2):
        torch._dynamo.utils.counters.clear()
        assert torch.isfinite(call()["loss" if loss == "dqn" else "loss_value"])
        inductor = torch._dynamo.utils.counters["inductor"]
        assert inductor["fxgraph_cache_miss"] and not inductor["fxgraph_cache_hit"]


def importing(case, call):
    call()
    case.run("assert 'torch' in sys.modules and not {'torchrl', 'tensordict'} & set(sys.modules)")
    case.run(f"import torchrl; assert torchrl.__file__ == {torchrl.__file__!r}")
    try:
        case.run("import torchrl.absent")
    except RuntimeError:
        return
    raise AssertionError("a failed import was timed")


def first_batch(case, call, through):
    assert workers() == 0
    assert call()["observation"].shape == (2, 10, 3) and workers() >= 2


CHECKS = {
    "extended.growth.Draw": draw,
    "extended.growth.SlicesAfterWrite": slices_after_write,
    "extended.growth.Extend": extend,
    "extended.growth.UpdatePriority": update_priority,
    "extended.overhead": overhead,
    "extended.training": training,
    "extended.memory.Fill": fill,
    "extended.memory.Collect": collect,
    "extended.memory.Estimate": estimate,
    "extended.memory.Backward": backward,
    "extended.memory.Leak": leak,
    "extended.compile_health.Counts": counts,
    "extended.compile_health.Cold": cold,
    "extended.startup.Import": importing,
    "extended.startup.FirstBatch": first_batch,
}
