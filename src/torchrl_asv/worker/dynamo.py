"""Counts graph breaks and recompiles. Tracing alone decides both, so no compiler runs."""

import gc
import importlib
import re
from collections import Counter
from typing import Any

from .protocol import Costs, Measure

# The settings that mend these breaks are on under `fullgraph=True`.
CAPTURED = re.compile("capture_scalar_outputs|capture_dynamic_output_shape_ops")


def without_compiler() -> None:
    """From here on, `torch.compile` only traces, and a graph break is no error."""
    gc.disable()  # tracing makes many objects, and this process ends soon
    torch: Any = importlib.import_module("torch")
    original = torch.compile

    def compile(model: Any = None, *, dynamic: bool | None = None, **_: object) -> Any:
        return original(model, backend="eager", dynamic=dynamic)

    torch.compile = compile
    importlib.import_module("torch._dynamo.utils").set_compilation_metrics_limit(2**20)


def counts() -> Costs:
    utils = importlib.import_module("torch._dynamo.utils")
    # A branch on a tensor's value, and a break that costs a whole frame, are in the second.
    breaks = Counter[str]()
    for reason, number in (utils.counters["graph_break"] + utils.counters["unimplemented"]).items():
        whom = "only without fullgraph=True" if CAPTURED.search(reason) else "with any settings"
        breaks[f"{reason.strip().splitlines()[0]} ({whom})"] += number
    # A frame's first compilation finds its cache empty.
    again = (each for each in utils.get_compilation_metrics() if each.cache_size)
    recompiles = Counter(str(each.co_name) for each in again)
    return Costs(
        {Measure.GRAPH_BREAKS: breaks.total(), Measure.RECOMPILES: recompiles.total()},
        {"graph breaks": dict(breaks), "recompiles": dict(recompiles)},
    )
