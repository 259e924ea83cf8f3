"""Return and advantage estimators, in their functional form."""

import warnings
from typing import Any

import torch
from torchrl.objectives.value import functional

from .support import batches, device
from .support.about import ANY_DEVICE, About
from .support.sizes import Size, sized
from .support.versions import WorkVersion

FUNCTIONS = {
    "gae": "generalized_advantage_estimate",
    "vec_gae": "vec_generalized_advantage_estimate",
    "td0": "td0_return_estimate",
    "td1": "td1_return_estimate",
    "vec_td1": "vec_td1_return_estimate",
    "td_lambda": "td_lambda_return_estimate",
    "vec_td_lambda": "vec_td_lambda_return_estimate",
}
LAMBDA = 0.95
GAE_GAMMA = 0.99
GAE_STEPS = 512


def _takes(estimator: str) -> tuple[bool, bool]:
    """Whether an estimator takes `lmbda`, and whether it takes `state_value`."""
    return estimator.endswith(("gae", "lambda")), estimator.endswith("gae")


class Estimator:
    """One estimate over 300 trajectories of 500 steps."""

    params = (list(FUNCTIONS),)
    param_names = ("estimator",)
    version = WorkVersion()
    size = Size()

    def about(self, estimator: str) -> About:
        lmbda, state_value = _takes(estimator)
        upstream = f"test_values[{FUNCTIONS[estimator]}-{lmbda}-{state_value}]"
        return About([upstream], devices=ANY_DEVICE)

    def setup(self, estimator: str) -> None:
        self.function = getattr(functional, FUNCTIONS[estimator])
        self.arguments: dict[str, Any] = batches.value_inputs(
            sized(300, "trajectories"), 500, device.start()
        )
        self.arguments["gamma"] = 0.95
        lmbda, state_value = _takes(estimator)
        if lmbda:
            self.arguments["lmbda"] = LAMBDA
        if not state_value:
            del self.arguments["state_value"]
        # td0 warns on each call that `done` stands in for `terminated`.
        warnings.filterwarnings("ignore", message=".*done.*deprecated")
        self.time_estimate()

    def time_estimate(self, *_: str) -> Any:
        return device.finished(self.function(**self.arguments))


class LoopedGAE:
    """Looped GAE over one trajectory of 512 steps."""

    version = WorkVersion()
    size = Size()

    def about(self) -> About:
        return About([f"test_gae_speed[{FUNCTIONS['gae']}-False-1-512]"], devices=ANY_DEVICE)

    def setup(self) -> None:
        inputs = batches.value_inputs(1, sized(GAE_STEPS, "steps"), device.start())
        self.arguments = {"gamma": GAE_GAMMA, "lmbda": LAMBDA, **inputs}
        self.time_gae()

    def time_gae(self) -> Any:
        return device.finished(functional.generalized_advantage_estimate(**self.arguments))


class VectorizedGAE:
    """Vectorized GAE over trajectories of 512 steps; a tensor discount takes another code path."""

    params = (["scalar_gamma", "tensor_gamma"], [1, 32])
    param_names = ("gamma", "trajectories")
    version = WorkVersion()
    size = Size()

    def about(self, gamma: str, trajectories: int) -> About:
        flags = f"{gamma == 'tensor_gamma'}-{trajectories}-512"
        return About([f"test_gae_speed[{FUNCTIONS['vec_gae']}-{flags}]"], devices=ANY_DEVICE)

    def setup(self, gamma: str, trajectories: int) -> None:
        inputs = batches.value_inputs(
            sized(trajectories, "trajectories"), GAE_STEPS, device.start()
        )
        discount = {
            "scalar_gamma": GAE_GAMMA,
            "tensor_gamma": torch.full_like(inputs["reward"], GAE_GAMMA),
        }[gamma]
        self.arguments = {"gamma": discount, "lmbda": LAMBDA, **inputs}
        self.time_gae()

    def time_gae(self, *_: object) -> Any:
        return device.finished(functional.vec_generalized_advantage_estimate(**self.arguments))
