"""`torch.compile` as the compiled cases use it."""

import warnings
from typing import Any

import torch

# A cold compilation takes up to a few minutes on a small machine.
TIMEOUT = 900


def whole_graph(module: Any, mode: str) -> Any:
    """Compile from clean code caches. A graph break is an error, whatever the torch version."""
    torch.compiler.reset()
    torch._dynamo.config.reorderable_logging_functions.add(warnings.warn)
    return torch.compile(module, fullgraph=True, mode=mode)
