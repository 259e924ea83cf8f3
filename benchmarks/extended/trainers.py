"""Trainers with their hooks, and the logging and checkpoints around a training loop."""

import itertools
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torchrl import data, envs, objectives, trainers

from ..support import collecting, parts
from ..support.parts import BATCH, LANES, STEPS
from ..support.recipes import Call, Family, Recipes, api

FRAMES = 4 * LANES


def _folder(cleanup: ExitStack) -> str:
    return cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd()))


def _logger(cleanup: ExitStack) -> Any:
    return api("record.loggers").CSVLogger("run", _folder(cleanup))


def _trainer(cleanup: ExitStack, kind: Any, loss: Any, policy: Any, **options: Any) -> Any:
    env = parts.Sensors(action=getattr(policy, "spec", {"action": None})["action"])
    return kind(
        collector=collecting.single(
            env.append_transform(envs.RewardSum(["reward"], ["reward_sum"])),
            FRAMES,
            cleanup,
            policy,
        ),
        total_frames=10**9,
        frame_skip=1,
        optim_steps_per_batch=2,
        loss_module=loss,
        optimizer=torch.optim.Adam(loss.parameters(), lr=1e-6),
        progress_bar=False,
        **options,
    )


def _buffer() -> Any:
    return data.TensorDictReplayBuffer(
        storage=data.LazyTensorStorage(4 * FRAMES), batch_size=FRAMES
    )


def _off_policy(cleanup: ExitStack, name: str, policy: Any, make: Callable[[Any], Any]) -> Any:
    kind, loss = getattr(api("trainers.algorithms"), name), make(policy)
    updater = objectives.SoftUpdate(loss, tau=0.005)
    return _trainer(
        cleanup, kind, loss, policy, replay_buffer=_buffer(), target_net_updater=updater
    )


def _on_policy(cleanup: ExitStack, name: str, loss_class: Any) -> Any:
    kind, actor = getattr(api("trainers.algorithms"), name), parts.actor()
    return _trainer(cleanup, kind, loss_class(actor, parts.value()), actor, num_epochs=1)


def _with_hooks(cleanup: ExitStack) -> Any:
    actor = parts.actor()
    loss = objectives.SACLoss(actor, parts.q_value())
    trainer = _trainer(cleanup, trainers.Trainer, loss, actor, logger=_logger(cleanup))
    trainers.ReplayBufferTrainer(_buffer(), flatten_tensordicts=True).register(trainer)
    for hook in (
        trainers.RewardNormalizer(),
        trainers.LogScalar(),
        trainers.CountFramesLog(1),
        trainers.UpdateWeights(trainer.collector, 1),
    ):
        hook.register(trainer)
    trainer.register_op("post_optim", objectives.SoftUpdate(loss, tau=0.005).step)
    return trainer


class _OneBatch:
    """A collector that gives one batch each time that it is iterated, and outlives `train`."""

    def __init__(self, collector: Any) -> None:
        self._collector, self._batches = collector, iter(collector)

    def __iter__(self) -> Any:
        return itertools.islice(self._batches, 1)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._collector, name)

    def shutdown(self) -> None:
        pass


class Train(Family):
    """One turn of `Trainer.train`: 64 frames collected, two optimizer steps, and every hook."""

    recipes = Recipes(
        {
            "A2CTrainer": lambda up: _on_policy(up, "A2CTrainer", objectives.A2CLoss),
            "CQLTrainer": lambda up: _off_policy(
                up, "CQLTrainer", parts.actor(), lambda a: objectives.CQLLoss(a, parts.q_value())
            ),
            "DDPGTrainer": lambda up: _off_policy(
                up, "DDPGTrainer", parts.policy(), lambda a: objectives.DDPGLoss(a, parts.q_value())
            ),
            "DQNTrainer": lambda up: _off_policy(
                up, "DQNTrainer", parts.q_actor(), objectives.DQNLoss
            ),
            "IQLTrainer": lambda up: _off_policy(
                up,
                "IQLTrainer",
                parts.actor(),
                lambda a: objectives.IQLLoss(a, parts.q_value(), parts.value()),
            ),
            "PPOTrainer": lambda up: _on_policy(up, "PPOTrainer", objectives.ClipPPOLoss),
            "SACTrainer": lambda up: _off_policy(
                up, "SACTrainer", parts.actor(), lambda a: objectives.SACLoss(a, parts.q_value())
            ),
            "Trainer": lambda up: _with_hooks(up),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        trainer = recipe(self.cleanup)
        trainer.collector = _OneBatch(trainer.collector)
        return lambda: (
            trainer.train() or (trainer.collected_frames, *trainer.loss_module.parameters())
        )

    def time_turn(self, *_: str) -> Any:
        return self.call()


def _hooked(hook: Callable[[Any], Any]) -> Call:
    return parts.on(hook, parts.steps(LANES, 4 * STEPS))


def _logging(cleanup: ExitStack) -> Call:
    logger, metrics = _logger(cleanup), {f"loss{n}": torch.rand(()) for n in range(16)}
    return partial(logger.log_metrics, metrics, step=1)


def _monitoring(cleanup: ExitStack) -> Call:
    monitor = api("record.loggers.monitoring").LoggerMonitor(_logger(cleanup), background=False)
    buffer, rows = _buffer(), parts.steps(1)
    monitor.watch(buffer, name="buffer", step="write_count")
    return lambda: (buffer.extend(rows.copy()), monitor.step())


def _checkpoint(**options: Any) -> Any:
    module, actor = api("checkpoint"), parts.actor()
    optimizer = torch.optim.Adam(actor.parameters())
    return module.Checkpoint(
        policy=actor,
        optimizer=optimizer,
        rng=module.GlobalRNGState(),
        progress={"step": 1},
        **options,
    )


def _saving(cleanup: ExitStack, **options: Any) -> Call:
    checkpoint, path = _checkpoint(**options), f"{_folder(cleanup)}/checkpoint"
    return lambda: len(checkpoint.load(checkpoint.save(path)).loaded)


def _rotating(cleanup: ExitStack) -> Call:
    rotation = api("checkpoint").CheckpointRotation(_folder(cleanup), keep_last=2)
    checkpoint, steps = _checkpoint(), itertools.count()
    return lambda: rotation.save(checkpoint, step=next(steps)) == rotation.latest()


class Support(Family):
    """One call of a hook on 1,024 frames, of a logger, or of a checkpoint of a small agent."""

    recipes = Recipes(
        {
            "BatchSubSampler": lambda _: _hooked(trainers.BatchSubSampler(BATCH, STEPS)),
            "CSVLogger": lambda up: _logging(up),
            "Checkpoint": lambda up: _saving(up),
            "Checkpoint archive": lambda up: _saving(up, format="archive"),
            "CheckpointRotation": lambda up: _rotating(up),
            "LogScalar": lambda _: _hooked(trainers.LogScalar(log_pbar=True)),
            "LoggerMonitor": lambda up: _monitoring(up),
            "SelectKeys": lambda _: _hooked(trainers.SelectKeys(["observation", "action"])),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe(self.cleanup)

    def time_call(self, *_: str) -> Any:
        return self.call()
