"""The check of work for every row of a table of recipes: each call gives something finite."""

import math

import torch
from tensordict import NonTensorData, TensorDictBase, is_tensor_collection
from torchrl.data import TensorSpec


def numbers(result):
    """How many it holds. None of them may be infinite."""
    if isinstance(result, torch.Tensor):
        assert torch.isfinite(result).all()
        return result.numel()
    if isinstance(result, int | float):
        assert math.isfinite(result)
        return 1
    if isinstance(result, TensorSpec):
        return numbers(result.rand())
    if isinstance(result, NonTensorData):
        return numbers(result.data)
    if isinstance(result, TensorDictBase | dict):
        return sum(map(numbers, result.values())) or len(result)
    if is_tensor_collection(result):
        return numbers(result.to_tensordict(retain_none=False)) or result.numel()
    return (
        sum(map(numbers, result)) if isinstance(result, list | tuple) else isinstance(result, str)
    )


def recipe(case, call, name, *variant):
    for _ in range(3):
        result = call()
        assert result is not False and numbers(result) > 0
    if type(case).__name__ == "Loss":
        terms = [term for key, term in result.items() if key.startswith("loss")]
        assert any(term.requires_grad for term in terms)
