"""Counts graph breaks and recompiles. Tracing alone decides both, so no compiler runs."""

import gc
import importlib
from collections import Counter
from typing import Any


def without_compiler() -> None:
    """From here on, `torch.compile` only traces, and a graph break is no error."""
    gc.disable()  # tracing makes many objects, and this process ends soon
    torch: Any = importlib.import_module("torch")
    original = torch.compile

    def compile(model: Any = None, *, dynamic: bool | None = None, **_: object) -> Any:
        return original(model, backend="eager", dynamic=dynamic)

    torch.compile = compile


def counts() -> dict[str, Any]:
    utils = importlib.import_module("torch._dynamo.utils")
    # A branch on a tensor's value, and a break that costs a whole frame, are in the second.
    breaks = Counter[str]()
    for reason, number in (utils.counters["graph_break"] + utils.counters["unimplemented"]).items():
        breaks[reason.strip().partition("\n")[0]] += number
    recompiles = Counter[str]()
    for code, failures in utils.guard_failures.items():
        recompiles[code.co_qualname] += len(failures)
    return {
        "values": {"graph_breaks": breaks.total(), "recompiles": recompiles.total()},
        "witnesses": {"graph breaks": breaks, "recompiles": recompiles},
    }
