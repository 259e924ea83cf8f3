"""Trainers that step in a way of their own, a trainer's checkpoint, and a remote learner's step."""

import os
import tempfile
from contextlib import ExitStack
from typing import Any
from unittest import mock

import torch
from torchrl import data, objectives

from ..support import compat, parts
from ..support.parts import BATCH
from ..support.recipes import Call, Family, Recipes, api
from . import trainers

LARGE_ROWS = 100_000


def _rows(count: int = 4 * BATCH) -> Any:
    buffer = data.TensorDictReplayBuffer(storage=data.LazyTensorStorage(count), batch_size=BATCH)
    buffer.extend(parts.steps(count))
    return buffer


def _delayed(cleanup: ExitStack) -> Any:
    td3, policy = api("trainers.algorithms.td3"), parts.policy()
    loss = objectives.TD3Loss(policy, parts.q_value(), action_spec=parts.bounded())
    optimizers = [
        torch.optim.Adam(params.values(True, True), lr=1e-6)
        for params in (loss.actor_network_params, loss.qvalue_network_params)
    ]
    return trainers._trainer(
        cleanup,
        td3.TD3Trainer,
        loss,
        policy,
        optimization_stepper=td3.TD3OptimizationStepper(*optimizers),
        replay_buffer=trainers._buffer(),
        target_net_updater=objectives.SoftUpdate(loss, tau=0.005),
    )


def _annealed(cleanup: ExitStack) -> Any:
    kind, actor = api("trainers.algorithms").OfflineToOnlineTrainer, parts.actor()
    loss = objectives.SACLoss(actor, parts.q_value())
    offline = data.ReplayBuffer(storage=data.LazyTensorStorage(4 * BATCH))
    offline.extend(parts.steps(4 * BATCH).exclude("is_init", "truncated", ("next", "truncated")))
    return trainers._trainer(
        cleanup,
        kind,
        loss,
        actor,
        replay_buffer=data.OfflineToOnlineReplayBuffer(
            offline, online_capacity=4 * trainers.FRAMES, batch_size=trainers.FRAMES
        ),
        anneal_frames=10**12,
        enable_logging=False,  # in 0.15.0 it asks this buffer for a count that it lacks
        target_net_updater=objectives.SoftUpdate(loss, tau=0.005),
    )


def _scheduled(trainer: Any) -> Any:
    schedule = torch.optim.lr_scheduler.StepLR(trainer.optimizer, step_size=10**9)
    api("trainers.trainers").LRSchedulerHook(schedule).register(trainer)
    return trainer


class Train(trainers.Train):
    """One turn of `Trainer.train`: 64 frames collected, two optimizer steps, and every hook."""

    recipes = Recipes(
        {
            "OfflineToOnlineTrainer": lambda up: _annealed(up),
            "ReinforceTrainer": lambda up: _scheduled(
                trainers._on_policy(up, "ReinforceTrainer", objectives.ReinforceLoss)
            ),
            "TD3Trainer": lambda up: _delayed(up),
        }
    )


def _resuming(cleanup: ExitStack, trainer: Any) -> Call:
    compat.require_argument(type(trainer), "checkpoint")
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd()))
    collector, trainer.collector = trainer.collector, trainers._OneBatch(trainer.collector)
    trainer.train()
    trainer.collector, trainer.checkpoint = collector, api("checkpoint").Checkpoint()
    trainer.save_trainer_file = path = f"{folder}/trainer"

    def resume() -> int:
        trainer.save_trainer(force_save=True)
        return trainer.load_from_file(path).collected_frames

    return resume


class Resume(Family):
    """A trainer saved with its collector, buffer, optimizer, logger and hooks, and loaded again."""

    recipes = Recipes(
        {
            "OfflineToOnlineTrainer": lambda up: _annealed(up),
            "PPOTrainer": lambda up: _scheduled(
                trainers._on_policy(up, "PPOTrainer", objectives.ClipPPOLoss)
            ),
            "Trainer": lambda up: trainers._with_hooks(up),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return _resuming(self.cleanup, recipe(self.cleanup))

    def time_round_trip(self, *_: str) -> int:
        return self.call()


def _loading(cleanup: ExitStack, backend: str) -> Call:
    cleanup.enter_context(mock.patch.dict(os.environ, CKPT_BACKEND=backend))
    actor = parts.actor()
    loss = objectives.SACLoss(actor, parts.q_value())
    trainer = trainers._trainer(cleanup, api("trainers").Trainer, loss, actor)
    buffer = data.TensorDictReplayBuffer(storage=data.LazyTensorStorage(LARGE_ROWS), batch_size=1)
    buffer.extend(parts.randn(LARGE_ROWS, observation=256))
    api("trainers").ReplayBufferTrainer(buffer).register(trainer, "large_buffer")
    trainer.save_trainer_file = path = f"{trainers._folder(cleanup)}/trainer.pt"
    trainer.save_trainer(force_save=True)
    return lambda: trainer.load_from_file(path, weights_only=False) and len(buffer)


class LoadLarge(Family):
    """A trainer with a buffer of 100 MB, loaded from its file, as every resumed run is."""

    recipes = Recipes({"Trainer": lambda up: _loading(up, "torch")})

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe(self.cleanup)

    def time_load(self, *_: str) -> int:
        return self.call()


def _alone() -> Any:
    group = api("trainers._distributed")._DDPProcessGroup
    return group.create(rank=0, local_rank=0, world_size=1, store=torch.distributed.HashStore())


class Learn(Family):
    """Two steps of SAC and its new weights, as a learner under Ray makes them, here without Ray."""

    recipes = Recipes({"Learner": lambda: None, "Learner data parallel": lambda: _alone()})

    def prepare(self, recipe: Any, *_: Any) -> Call:
        loss = objectives.SACLoss(parts.actor(), parts.q_value())
        learner = api("trainers._execution")._Learner(
            loss_module=loss,
            replay_buffer=_rows(),
            local_batch_size=BATCH,
            optimizer=torch.optim.Adam(loss.parameters(), lr=1e-6),
            optimization_stepper=None,
            target_net_updater=objectives.SoftUpdate(loss, tau=0.005),
            process_group=recipe(),
        )
        self.cleanup.callback(learner.initialize().close)
        return lambda: (learner.step(2, learner.last_round + 1).metrics, learner.get_weights())

    def time_round(self, *_: str) -> Any:
        return self.call()
