"""Edits whose cost a warm loop's time does not show, in seeded functions, with no flags."""

import random
from collections import defaultdict
from dataclasses import dataclass

from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.trials import Trial, continuous
from torchrl_asv.changes.source import MODULE
from torchrl_asv.suite.cases import Case
from torchrl_asv.suite.tasks import Task

from .edits import Code
from .planted import timed_cases

# A function of more core cases than this is not drawn, to keep the study short.
MOST_CORE_CASES = 4
HEAVY_IMPORT = "import torch._inductor.compile_fx as _compile_fx"


@dataclass(frozen=True)
class Kind:
    head: Code
    # Where base does the same work without the fault.
    base: Code | None = None


KINDS = {
    "collect": Kind(
        Code(
            "if next(_CALLS) % 20 == 19:\n    _gc.collect()",
            "import gc as _gc, itertools as _itertools\n_CALLS = _itertools.count()",
        ),
    ),
    "allocate": Kind(
        Code("_scratch = [_torch.zeros(6_000_000) for _ in range(4)]", "import torch as _torch"),
        Code(
            "_scratch = [each.zero_() for each in _SCRATCH]",
            "import torch as _torch\n_SCRATCH = [_torch.empty(6_000_000) for _ in range(4)]",
        ),
    ),
    "threads": Kind(Code("_torch.set_num_threads(1)", "import torch as _torch")),
    "cycle": Kind(
        Code("_held = [_torch.empty(100_000)]\n_held.append(_held)", "import torch as _torch"),
        Code("_held = [_torch.empty(100_000)]", "import torch as _torch"),
    ),
    "constructor": Kind(Code("_time.sleep(0.5)", "import time as _time")),
    "break": Kind(Code("_torch._dynamo.graph_break()", "import torch as _torch")),
    "import": Kind(Code(module=HEAVY_IMPORT)),
    "late-import": Kind(Code(HEAVY_IMPORT)),
    "growth": Kind(Code("_SEEN.append(1)\nsum(_SEEN)", "_SEEN = []")),
}


def cost(experiment: Experiment, number: int) -> Trial:
    """The kinds take turns."""
    turn, index = divmod(number, len(KINDS))
    name, kind = list(KINDS.items())[index]
    function = random.Random(f"plants-{turn}-{name}").choice(list(candidates(experiment, name)))
    planter = experiment.planter
    base = planter.editing(kind.base.edit(function)) if kind.base else experiment.base.hash
    head = planter.editing(kind.head.edit(function))
    return Trial(continuous(base, head), f"{name} in {function}")


def candidates(experiment: Experiment, kind: str) -> dict[str, list[Case]]:
    """The functions that can show this kind of cost, each with the cases that time it."""
    timing, core = defaultdict(list), defaultdict(list)
    functions: set[str] = set()
    for case, footprint in timed_cases(experiment).items():
        functions |= footprint.functions
        for function in footprint.functions:
            if function in footprint.timed:
                timing[function].append(case)
            if case.set == "core":
                core[function].append(case)

    def is_quick(function: str) -> bool:
        cases = core[function]
        return len(cases) <= MOST_CORE_CASES and not any(case.multiprocess for case in cases)

    def shows(function: str) -> bool:
        if kind == "constructor":
            return function.endswith(".__init__") and not timing[function]
        if kind == "break":
            # Other cases compile only a part of their call, and a break elsewhere is free.
            return any(case.set == "compiled" for case in timing[function])
        return any(not Task(case).needs_machine for case in timing[function])

    own = sorted(f for f in functions if f.startswith("torchrl/") and not f.endswith(MODULE))
    return {
        function: timing[function] for function in own if is_quick(function) and shows(function)
    }
