"""Requests to servers in other threads and processes. Every server is the case's own."""

import multiprocessing
import os
import queue
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import torch
from tensordict import TensorDict
from torchrl import data

from ..support import compat, parts
from ..support.parts import ACT, BATCH, LANES, OBS, STEPS
from ..support.recipes import Call, Family, Recipes, api

LOOPBACK = "127.0.0.1"


def _over_gloo(cleanup: ExitStack) -> Call:
    kinds, layout = api("_comm.request_reply"), parts.randn(observation=OBS)
    header = kinds.MetadataSpec((kinds.MetadataField("version", "int64"),))
    transport = api("_comm.distributed").TorchDistributedTransport(
        layout, layout, host=LOOPBACK, metadata_spec=header
    )
    cleanup.callback(transport.close)
    server = kinds.ChannelServer(transport, lambda messages: [m.payload for m in messages])
    client = cleanup.enter_context(server).client()
    cleanup.callback(client.close)

    def ask() -> Any:
        answers = [client.submit(layout, metadata={"version": 1}) for _ in range(LANES)]
        return [answer.result() for answer in answers], server.stats(reset=True)

    return ask


def _replaying(cleanup: ExitStack) -> Call:
    buffer = data.TensorDictReplayBuffer(storage=data.LazyTensorStorage(4096), batch_size=BATCH)
    rows = parts.randn(BATCH, observation=OBS, action=ACT)
    buffer.extend(rows.copy())
    service = api("_comm.replay_service")._DistributedReplayService(
        buffer, extend_spec=rows, sample_spec=buffer.sample()
    )
    cleanup.callback(service.start().shutdown)
    client = service.client()

    def turn() -> Any:
        client.extend(rows)
        client.update_tensordict_priority(batch := client.sample())
        return batch, len(client), client.write_count

    return turn


def _commanding(cleanup: ExitStack) -> Call:
    comm = api("_comm")
    channel = comm.CommandChannel(comm.Mailbox(queue.Queue(), queue.Queue))
    client, server = channel.client(), cleanup.enter_context(ThreadPoolExecutor(1))
    cleanup.callback(channel.close)

    def serve() -> None:
        for _ in range(LANES):
            request = channel.receive(timeout=60)
            channel.resolve(request, request.payload)

    def command() -> list[int]:
        served = server.submit(serve)
        answers = [client.call("echo", number) for number in range(LANES)]
        served.result()
        return answers

    return command


def _meeting(place: Any) -> Call:
    def meet() -> list[int]:
        for rank in range(LANES):
            place.publish(f"rank{rank}", rank)
        return [place.wait(f"rank{rank}") for rank in range(LANES)]

    return meet


class Ask(Family):
    """16 requests that a thread answers, or one write, sample and update of a served buffer."""

    recipes = Recipes(
        {
            "CommandChannel": lambda up: _commanding(up),
            "MappingRendezvous": lambda _: _meeting(api("_comm").MappingRendezvous({})),
            "TCPStoreRendezvous": lambda _: _meeting(
                api("_comm").TCPStoreRendezvous(torch.distributed.HashStore())
            ),
            "TorchDistributedTransport": lambda up: _over_gloo(up),
            "TorchDistributedTransport replay": lambda up: _replaying(up),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        return recipe(self.cleanup)

    def time_round(self, *_: str) -> Any:
        return self.call()


def _logging(cleanup: ExitStack) -> Call:
    loggers = api("record.loggers")
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(dir=os.getcwd()))
    logger = loggers.ProcessLogger(loggers.CSVLogger, exp_name="run", log_dir=folder)
    cleanup.callback(logger.close)
    client, metrics = logger.client(), {f"loss{n}": 0.5 for n in range(16)}

    def log() -> Any:
        for step in range(STEPS):
            client.log_scalar("reward", 1.0, step=step)
            client.log_metrics(metrics, step=step)
        logger.flush()
        return len(os.listdir(f"{folder}/run/scalars")) == 1 + len(metrics)

    return log


def _serving(cleanup: ExitStack) -> Call:
    module = api("modules.inference_server")
    compat.require_argument(module.InferenceServer, "service_backend")
    server = module.InferenceServer(
        policy_factory=parts.policy, service_backend="process", num_clients=1, timeout=0.0
    )
    client = cleanup.enter_context(server).client()
    weights, request = TensorDict.from_module(parts.policy()).data, parts.randn(observation=OBS)

    def serve() -> Any:
        answers = [client(request) for _ in range(LANES)]
        server.update_model_weights(weights)
        return answers, server.stats(reset=True), server.policy_version

    return serve


def _grouping() -> Call:
    advantage = api("objectives.llm").MCAdvantage(8, prompt_key="group", trajectory_return="sum")
    advantage.share_memory_()
    group = torch.zeros(STEPS, dtype=torch.int64)
    kept = ("next", "reward"), ("next", "done")
    answers = [parts.steps(STEPS).select(*kept).set("group", group) for _ in range(8)]
    return lambda: ([advantage.inv(answer.copy()) for answer in answers][-1], advantage.get_stats())


def _end_managers() -> None:
    """TorchRL leaves them running until their owner is collected."""
    for child in multiprocessing.active_children():
        child.terminate()
        child.join()


class AskProcess(Ask):
    """16 steps' figures logged; 16 actions and new weights; a group of answers in shared queues."""

    multiprocess = True
    recipes = Recipes(
        {
            "MCAdvantage": lambda _: _grouping(),
            "ProcessInferenceServer": lambda up: _serving(up),
            "ProcessLogger": lambda up: _logging(up),
        }
    )

    def prepare(self, recipe: Any, *_: Any) -> Call:
        self.cleanup.callback(_end_managers)
        return recipe(self.cleanup)
