"""Collectors' options and weight updates, and the inference server, on envs that cost nothing."""

import time
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl import collectors, data, envs

from ..support import collecting, compat, parts
from ..support.parts import ACT, OBS
from ..support.recipes import Call, Family, Recipes, api
from ..support.sizes import sized

FRAMES, EPISODE = 40, 10
SLOW_STEP_SECONDS = 0.55


def _episodic() -> Any:
    return parts.one_lane().append_transform(envs.StepCounter(EPISODE))


def _single(cleanup: ExitStack, **options: Any) -> Any:
    return collecting.single(
        _episodic(), sized(FRAMES, "frames"), cleanup, parts.policy(), **options
    )


def _batches(collector: Any) -> Call:
    return partial(next, iter(collector))


def _closing(cleanup: ExitStack, service: Any) -> Any:
    cleanup.callback(service.shutdown)
    return service


def _updating(collector: Any, policy: Any) -> Call:
    next(iter(collector))
    weights = TensorDict.from_module(policy).data
    return lambda: collector.update_policy_weights_(weights) or weights


def _restoring(collector: Any) -> Call:
    next(iter(collector))
    return lambda: collector.load_state_dict(state := collector.state_dict()) or len(state)


def _evaluator(cleanup: ExitStack) -> Any:
    return _closing(
        cleanup,
        collectors.Evaluator(_episodic, parts.policy(), num_trajectories=4, max_steps=EPISODE),
    )


class Collect(Family):
    """One batch of 40 frames in episodes of 10, with a small policy and one option changed."""

    recipes = Recipes(
        {
            "Collector": lambda up: _batches(_single(up)),
            "Collector postproc": lambda up: _batches(
                _single(up, postproc=data.MultiStep(0.99, 3))
            ),
            "Collector random frames": lambda up: _batches(_single(up, init_random_frames=10**9)),
            "Collector reset each batch": lambda up: _batches(_single(up, reset_at_each_iter=True)),
            "Collector split": lambda up: _batches(_single(up, split_trajs=True)),
            "Collector state_dict": lambda up: _restoring(_single(up)),
            "Collector trajectories": lambda up: _batches(_single(up, trajs_per_batch=4)),
            "Collector weights": lambda up: _updating(_single(up), parts.policy()),
            "Collector without buffers": lambda up: _batches(_single(up, use_buffers=False)),
            "Evaluator": lambda up: _evaluator(up).evaluate,
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe(self.cleanup)

    def time_call(self, *_: str) -> Any:
        return self.call()


def _splitting() -> Call:
    batch = parts.steps(sized(FRAMES, "frames"), episode=EPISODE)
    return partial(api("collectors.utils").split_trajectories, batch, prefix="collector")


def _returns() -> Call:
    return parts.on(data.MultiStep(0.99, 3), parts.steps(sized(FRAMES, "frames"), episode=EPISODE))


class Postprocess(Family):
    """What a collector does to a batch of 40 frames before it yields it."""

    recipes = Recipes({"MultiStep": lambda: _returns(), "split_trajectories": lambda: _splitting()})

    def time_call(self, *_: str) -> Any:
        return self.call()


def _synced(cleanup: ExitStack, scheme: str) -> Call:
    kind = compat.renamed(collectors, "MultiSyncCollector", "MultiSyncDataCollector")
    schemes = {"policy": getattr(api("weight_update"), scheme)()}
    collector = kind(
        [_episodic] * 2, parts.policy(), frames_per_batch=FRAMES, weight_sync_schemes=schemes
    )
    return _updating(_closing(cleanup, collector), parts.policy())


class UpdateWorkers(Collect):
    """A policy's new weights sent to two workers, which on-policy training waits for each batch."""

    multiprocess = True
    recipes = Recipes(
        {
            "MultiProcessWeightSyncScheme": lambda up: _synced(up, "MultiProcessWeightSyncScheme"),
            "SharedMemWeightSyncScheme": lambda up: _synced(up, "SharedMemWeightSyncScheme"),
        }
    )


class _Slow(parts.Sensors):
    def _step(self, tensordict: TensorDictBase) -> TensorDict:
        time.sleep(SLOW_STEP_SECONDS)
        return super()._step(tensordict)


class SlowBatch(Collect):
    """A batch that two workers take 1.1 s for, so that each wait of their parent times out."""

    multiprocess = True
    recipes = Recipes(
        {"MultiSyncCollector": lambda up: _batches(collecting.sync(partial(_Slow, ()), 4, up))}
    )


def _shared(server: Any) -> Any:
    reply = parts.randn(action=ACT).set("policy_version", torch.tensor(0))
    return server.SharedMemoryTransport(parts.randn(observation=OBS), reply, num_slots=4)


class Serve(Family):
    """One request to a policy that a thread serves, and its answer."""

    recipes = Recipes(
        {
            "MPTransport": lambda server: server.MPTransport(),
            "SharedMemoryTransport": lambda server: _shared(server),
            "SlotTransport": lambda server: server.SlotTransport(4),
            "ThreadingTransport": lambda server: server.ThreadingTransport(),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        server = api("modules.inference_server")
        transport = recipe(server)
        client = server.PolicyClientModule(
            transport.client(), in_keys=["observation"], out_keys=["action"]
        )
        self.cleanup.enter_context(
            server.InferenceServer(parts.policy(), transport, max_batch_size=1)
        )
        return parts.on(client, parts.randn(observation=OBS))

    def time_request(self, *_: str) -> TensorDictBase:
        return self.call()
