"""How well the losses compile. A graph break or a recompile costs speed, and raises no error."""

import sys
import warnings
from typing import Any

import torch

from .. import losses
from ..support import compiling, device
from ..support.about import ANY_DEVICE, About
from ..support.base import Extended, extended
from . import objectives

LOSSES: dict[str, Any] = {
    "dqn": losses.DQN,
    "ddpg": losses.DDPG,
    "sac": losses.SAC,
    "redq": losses.REDQ,
    "redq_deprecated": losses.REDQDeprecated,
    "td3": losses.TD3,
    "cql": losses.CQL,
    "a2c": losses.A2C,
    "ppo": losses.PPO,
    "reinforce": losses.Reinforce,
    "iql": losses.IQL,
    "tqc": objectives.TQC,
}
FURTHER_CALLS = 3


class Compiling(Extended):
    param_names = ("loss",)
    timeout = compiling.TIMEOUT

    def about(self, name: str) -> About:
        return extended(devices=ANY_DEVICE, compiles=True)

    def setup(self, name: str) -> None:
        self.loss, self.batch = LOSSES[name]().build(device.start())
        self.loss(self.batch.clone())


class Counts(Compiling):
    """Tracing alone decides both counts, so no code is generated."""

    params = (list(LOSSES),)
    unit = "count"

    def setup(self, name: str) -> None:
        super().setup(name)
        torch.compiler.reset()
        torch._dynamo.config.reorderable_logging_functions.add(warnings.warn)
        self.counters = torch._dynamo.utils.counters
        self.counters.clear()
        self.traced = torch.compile(self.loss, backend="eager")
        self.traced(self.batch.clone())

    def track_graph_breaks(self, *_: str) -> int:
        """The graph breaks in a loss's forward pass: each one splits its compiled code."""
        # A branch on a tensor's value, and a break that costs a whole frame, are in the second.
        breaks = self.counters["graph_break"] + self.counters["unimplemented"]
        for reason in breaks:
            print(reason, file=sys.stderr)
        return breaks.total()

    def track_recompiles(self, *_: str) -> int:
        """Frames compiled again over three more batches with new weights: each stalls a run."""
        before = self.counters["frames"]["total"]
        for _call in range(FURTHER_CALLS):
            with torch.no_grad():
                for weight in self.loss.parameters():
                    weight.mul_(0.99)
            self.traced(self.batch[torch.randperm(len(self.batch))])
        return self.counters["frames"]["total"] - before


class Cold(Compiling):
    """A loss compiled with empty caches and called once, which every new run waits for."""

    params = (["dqn", "ddpg"],)

    def setup(self, name: str) -> None:
        super().setup(name)
        # The compiler's imports and its probes of the processor are not the loss's doing.
        torch.compile(torch.tanh)(torch.ones(64, device=self.batch.device))

    def time_compile(self, *_: str) -> Any:
        with torch._inductor.utils.fresh_cache():
            compiled = compiling.whole_graph(self.loss, "default")
            return device.finished(compiled(self.batch.clone()))
