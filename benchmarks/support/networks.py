"""The small networks that the loss cases share."""

from typing import Any

import torch
from tensordict.nn import (
    NormalParamExtractor,
    ProbabilisticTensorDictModule,
    ProbabilisticTensorDictSequential,
    TensorDictModule,
    TensorDictSequential,
)
from torchrl.modules import MLP, TanhNormal

from . import compat

OBSERVATIONS = 8
ACTIONS = 4
HIDDEN = 64
CELLS = 128


def mlp(inputs: int, outputs: int, depth: int, device: torch.device) -> MLP:
    return MLP(
        in_features=inputs,
        out_features=outputs,
        depth=depth,
        num_cells=CELLS,
        activation_class=torch.nn.Tanh,
        device=device,
    )


def trunk(device: torch.device) -> TensorDictModule:
    return TensorDictModule(mlp(OBSERVATIONS, HIDDEN, 3, device), ["obs"], ["hidden"])


def q_head(device: torch.device) -> TensorDictModule:
    head = mlp(HIDDEN + ACTIONS, 1, 2, device)
    return TensorDictModule(head, ["hidden", "action"], ["state_action_value"])


def q_network(shared: TensorDictModule, device: torch.device) -> TensorDictSequential:
    return TensorDictSequential(shared, q_head(device))


def v_network(shared: TensorDictModule, device: torch.device) -> TensorDictSequential:
    head = TensorDictModule(mlp(HIDDEN, 1, 2, device), ["hidden"], ["state_value"])
    return TensorDictSequential(shared, head)


def deterministic_actor(shared: TensorDictModule, device: torch.device) -> TensorDictSequential:
    head = TensorDictModule(mlp(HIDDEN, ACTIONS, 2, device), ["hidden"], ["action"])
    return TensorDictSequential(shared, head)


def stochastic_actor(
    shared: TensorDictModule, device: torch.device, **sampling: Any
) -> ProbabilisticTensorDictSequential:
    return ProbabilisticTensorDictSequential(
        shared,
        TensorDictModule(mlp(HIDDEN, 2 * ACTIONS, 2, device), ["hidden"], ["param"]),
        TensorDictModule(NormalParamExtractor(), ["param"], ["loc", "scale"]),
        ProbabilisticTensorDictModule(
            in_keys=["loc", "scale"],
            out_keys=["action"],
            distribution_class=TanhNormal,
            distribution_kwargs=compat.accepted(TanhNormal, safe_tanh=False),
            **sampling,
        ),
    )
