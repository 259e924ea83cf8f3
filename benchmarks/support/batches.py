"""Random data for the loss and value cases."""

import torch
from tensordict import TensorDict

from .networks import ACTIONS, OBSERVATIONS
from .sizes import sized, sized_rows

ROWS = 128
STEPS = 10
# A tanh-squashed policy gives an action at or beyond 1 no finite log-probability.
ACTION_LIMIT = 0.99


def transitions(device: torch.device, shape: tuple[int, ...] = (ROWS,)) -> TensorDict:
    """Steps with continuous actions, none of them final."""
    shape = sized_rows(shape)
    following = {
        "obs": torch.randn(*shape, OBSERVATIONS),
        "reward": torch.randn(*shape, 1),
        "done": torch.zeros(*shape, 1, dtype=torch.bool),
    }
    content = {
        "obs": torch.randn(*shape, OBSERVATIONS),
        "action": torch.empty(*shape, ACTIONS).uniform_(-ACTION_LIMIT, ACTION_LIMIT),
        "done": torch.zeros(*shape, 1, dtype=torch.bool),
        "next": following,
    }
    return TensorDict(content, shape, device=device)


def discrete_transitions(device: torch.device) -> TensorDict:
    batch = transitions(device).exclude("done")
    batch["action"] = torch.nn.functional.one_hot(
        torch.randint(ACTIONS, (sized(ROWS, "rows"),)), ACTIONS
    )
    return batch


def trajectories(device: torch.device) -> TensorDict:
    batch = transitions(device, (ROWS, STEPS))
    batch["action_log_prob"] = torch.randn(sized(ROWS, "rows"), STEPS)
    batch.names = [None, "time"]
    return batch


def value_inputs(rows: int, steps: int, device: torch.device) -> dict[str, torch.Tensor]:
    """The tensors of a value estimator, by argument name. A tenth of the steps are final."""
    shape = (rows, steps, 1)
    return {
        "state_value": torch.randn(shape, device=device),
        "next_state_value": torch.randn(shape, device=device),
        "reward": torch.randn(shape, device=device),
        "done": torch.zeros(shape, dtype=torch.bool, device=device).bernoulli_(0.1),
    }
