"""Models, losses and updates that are new in TorchRL 0.15.0's own suite, under its ids."""

import os
import tempfile
from functools import partial
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule
from torch.utils.data import DataLoader
from torchrl import data, modules, objectives

from ..support import compat, compiling, parts
from ..support.about import About
from ..support.parts import ACT, BATCH, OBS
from ..support.recipes import Call, Family, Recipes, api
from . import mirrored


def _flowing() -> Call:
    velocity = modules.MLP(21, 4, num_cells=[64], activation_class=torch.nn.Tanh)
    model = torch.compile(modules.FlowMatchingModel(velocity, 4), fullgraph=True)
    return torch.no_grad()(partial(model, torch.randn(64, 16), torch.randn(64, 4)))


def _wide(inputs: int, outputs: int) -> Any:
    return modules.MLP(inputs, outputs, num_cells=[512] * 4, activation_class=torch.nn.GELU)


def _updating(compiled: bool) -> Call:
    kind = api("trainers.algorithms").FQLTrainer
    loss = objectives.FQLLoss(
        modules.FlowMatchingPolicy(_wide(OBS + ACT + 1, ACT), ACT),
        modules.OneStepPolicy(_wide(OBS + ACT, ACT), ACT),
        modules.ValueOperator(_wide(OBS + ACT, 1), in_keys=["observation", "action"]),
    )
    buffer = data.TensorDictReplayBuffer(storage=data.LazyTensorStorage(32_768), batch_size=BATCH)
    buffer.extend(parts.steps(32_768))
    trainer = kind(
        loss_module=loss,
        optimizer=torch.optim.Adam(loss.parameters(), lr=1e-6),
        replay_buffer=buffer,
        target_net_updater=objectives.SoftUpdate(loss, tau=0.005),
        offline_steps=0,
        compile_loss=compiled,
    )
    return trainer.update


def _transitive(backward: bool, compiled: bool) -> Call:
    critic = parts.net(["observation", "goal", "action"], 2 * OBS + ACT, "state_action_value", 1)
    actor = parts.actor(("observation", "goal"), 2 * OBS, modules.IndependentNormal)
    loss = objectives.TransitiveQLoss(actor, critic, distance_weight=1.0)
    objectives.SoftUpdate(loss, tau=0.005)
    batch = parts.steps(BATCH, 4).select("observation", "action")
    batch["step_offset"] = torch.tensor([0, 2, 5, 5]).expand(BATCH, 4)
    loss(batch.copy())
    forward = torch.compile(loss) if compiled else loss

    def call() -> TensorDictBase:
        found = forward(batch.copy())
        if backward:
            loss.zero_grad()
            torch.stack([v for k, v in found.items() if k.startswith("loss")]).sum().backward()
        return found

    return call


def _reporting(detail: str) -> Call:
    kind, actor = api("trainers.algorithms").PPOTrainer, parts.actor()
    compat.require_argument(kind, "telemetry")
    collector = api("collectors").Collector(parts.Sensors(), actor, frames_per_batch=parts.LANES)
    trainer = kind(
        collector=collector,
        total_frames=10**9,
        frame_skip=1,
        optim_steps_per_batch=1,
        loss_module=objectives.ClipPPOLoss(actor, parts.value()),
        progress_bar=False,
        telemetry=detail,
    )
    batch = parts.steps(128, 10, episode=10)
    return lambda: trainer._pre_steps_log_hook(batch) or batch


def _slicing() -> Call:
    compat.require_extension()
    sampler = data.PrioritizedSliceSampler(
        10_000, 0.7, 0.5, num_slices=8, traj_key="episode", truncated_key=None
    )
    buffer = data.TensorDictReplayBuffer(
        storage=data.LazyTensorStorage(10_000), sampler=sampler, batch_size=BATCH
    )
    rows = parts.randn(10_000, state=5).set("episode", torch.arange(10_000) // 123)
    buffer.extend(rows.set(("camera", "pixels"), torch.zeros(10_000, 3, 32, 32, dtype=torch.uint8)))
    return buffer.sample


class Eager(mirrored.Mirrored):
    """One call each: an update of FQL, PPO's figures of 1,280 frames, slices, a loss on goals."""

    recipes = Recipes(
        {
            "FQLTrainer": lambda: _updating(compiled=False),
            "PPOTrainer minimal": lambda: _reporting("minimal"),
            "PPOTrainer standard": lambda: _reporting("standard"),
            "PrioritizedSliceSampler": lambda: _slicing(),
            "TransitiveQLoss backward": lambda: _transitive(backward=True, compiled=False),
            "TransitiveQLoss forward": lambda: _transitive(backward=False, compiled=False),
        }
    )
    upstream = {
        "FQLTrainer": "test_fql_update[False-device0]",
        "PPOTrainer minimal": "test_ppo_telemetry_overhead[minimal]",
        "PPOTrainer standard": "test_ppo_telemetry_overhead[standard]",
        "PrioritizedSliceSampler": (
            "test_rb_sample[TensorDictReplayBuffer-LazyTensorStorage-sampler8-10000]"
        ),
        "TransitiveQLoss backward": "test_transitive_q_speed[False-backward]",
        "TransitiveQLoss forward": "test_transitive_q_speed[False-None]",
    }

    def time_call(self, *_: str) -> Any:
        return self.call()


class Compiled(Eager):
    """A flow model's sample, an update of FQL and a loss on goals, under `torch.compile`."""

    timeout = compiling.TIMEOUT
    recipes = Recipes(
        {
            "FQLTrainer": lambda: _updating(compiled=True),
            "FlowMatchingModel": lambda: _flowing(),
            "TransitiveQLoss backward": lambda: _transitive(backward=True, compiled=True),
            "TransitiveQLoss forward": lambda: _transitive(backward=False, compiled=True),
        }
    )
    upstream = {
        "FQLTrainer": "test_fql_update[True-device0]",
        "FlowMatchingModel": "test_sampling[True-device0]",
        "TransitiveQLoss backward": "test_transitive_q_speed[True-backward]",
        "TransitiveQLoss forward": "test_transitive_q_speed[True-None]",
    }

    def about(self, recipe: str, *variant: object) -> About:
        return super().about(recipe, *variant)._replace(compiles=True)


def _filter() -> Any:
    models = api("modules.models")
    sizes = {"hidden_dim": 64, "rnn_hidden_dim": 512, "num_categoricals": 32, "num_classes": 4}
    prior = models.RSSMPriorV3(
        action_shape=(ACT,), action_dim=ACT, recurrent_model="block_gru", **sizes
    )
    posterior = models.RSSMPosteriorV3(obs_embed_dim=64, use_rms_norm=True, **sizes)
    logits, state, belief, seen, known = (
        ("next", key) for key in ("prior_logits", "state", "belief", "seen", "posterior_logits")
    )
    return models.RSSMRolloutV3(
        TensorDictModule(prior, ["state", "belief", "action"], [logits, state, belief]),
        TensorDictModule(posterior, [belief, seen], [known, state]),
    )


def _scanning() -> Any:
    rollout = _filter()
    rollout._scan_fn = rollout._scan
    compat.present("hoptorch.scan", "ensure_scan_backward")(torch.device("cpu"))
    return rollout


def _compiling(scope: str, unroll: int) -> Any:
    rollout = _filter()
    rollout.compile_rollout(scope, unroll=unroll)
    return rollout


class Filter(mirrored.Mirrored):
    """DreamerV3's states for 16 sequences of 64 steps, alone or with the backward pass."""

    variants = {"mode": ["inference", "train"]}
    recipes = Recipes(
        {"RSSMRolloutV3 loop": lambda: _filter(), "RSSMRolloutV3 scan": lambda: _scanning()}
    )
    upstream = {
        "RSSMRolloutV3 loop": "test_rssm_rollout_backend[loop-False-1-{}]",
        "RSSMRolloutV3 scan": "test_rssm_rollout_backend[scan-False-1-{}]",
    }

    def prepare(self, recipe: Any, *mode: Any) -> Call:
        rollout, batch = recipe(), parts.randn(16, 64, state=128, belief=512, action=ACT)
        batch["next", "seen"] = torch.randn(16, 64, 64)
        batch["is_init"] = torch.zeros(16, 64, 1, dtype=torch.bool)

        def train() -> torch.Tensor:
            rollout.zero_grad()
            (error := rollout(batch.copy())["next", "posterior_logits"].square().mean()).backward()
            return error

        return {"inference": torch.inference_mode()(parts.on(rollout, batch)), "train": train}[
            mode[0]
        ]

    def time_rollout(self, *_: str) -> Any:
        return self.call()


class CompiledFilter(Filter):
    """The same under `torch.compile`: of one step, or of a scan that is unrolled so many times."""

    timeout = compiling.TIMEOUT
    recipes = Recipes(
        {
            "RSSMRolloutV3 loop": lambda: _compiling("step", 1),
            "RSSMRolloutV3 scan 1": lambda: _compiling("scan", 1),
            "RSSMRolloutV3 scan 2": lambda: _compiling("scan", 2),
            "RSSMRolloutV3 scan 4": lambda: _compiling("scan", 4),
            "RSSMRolloutV3 scan 8": lambda: _compiling("scan", 8),
        }
    )
    upstream = {
        "RSSMRolloutV3 loop": "test_rssm_rollout_backend[loop-True-1-{}]",
        **{
            f"RSSMRolloutV3 scan {n}": f"test_rssm_rollout_backend[scan-True-{n}-{{}}]"
            for n in (1, 2, 4, 8)
        },
    }

    def about(self, recipe: str, *variant: object) -> About:
        return super().about(recipe, *variant)._replace(compiles=True)


def _enlarged(batch: TensorDictBase) -> TensorDictBase:
    return batch.set("large", torch.nn.functional.interpolate(batch["pixels"].float(), 128))


class Load(Family):
    """32 images, enlarged by a buffer's transform, from a data loader with so many workers."""

    variants = {"workers": [0, 2, 4]}
    recipes = Recipes({"ReplayBufferDataset": lambda buffer: buffer.as_dataset()})

    def about(self, recipe: str, *workers: object) -> About:
        ids = [f"test_replay_buffer_dataset_workers[{workers[0]}]"]
        return super().about(recipe)._replace(upstream_ids=ids, multiprocess=bool(workers[0]))

    def prepare(self, recipe: Any, *workers: Any) -> Call:
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd()))
        buffer = data.TensorDictReplayBuffer(
            storage=data.LazyMemmapStorage(1024, scratch_dir=folder), batch_size=32
        )
        pixels = torch.randint(256, (1024, 3, 96, 96), dtype=torch.uint8)
        buffer.extend(TensorDict({"pixels": pixels}, [1024]))
        buffer.append_transform(_enlarged)
        rows, collate = recipe(buffer), data.tensordict_collate
        batches = [iter(DataLoader(rows, None, num_workers=workers[0], collate_fn=collate))]
        self.cleanup.callback(batches.clear)  # which ends the workers
        return lambda: next(batches[0])

    def time_batch(self, *_: object) -> TensorDictBase:
        return self.call()
