"""The comparisons: identical code, and three costs that only a device shows as they are."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torchrl_asv.calibration.plants import TARGETS, Planter
from torchrl_asv.calibration.records import CaseResult, Record

from .results import Result

FUNCTIONAL = "torchrl/objectives/value/functional.py"
TD0, GAE = TARGETS["td0_return_estimate"], TARGETS["generalized_advantage_estimate"]
DQN = TARGETS["DQNLoss.forward"]
# On a GPU it takes microseconds to launch and milliseconds to run. It allocates only once.
KERNEL = """

def _with_slow_kernel(original):
    matrices = []

    def planted(*args, **kwargs):
        result = original(*args, **kwargs)
        if not matrices:
            size = 4096 if result.is_cuda else 512
            matrices.extend(result.new_ones(2, size, size))
        torch.mm(matrices[0], matrices[0], out=matrices[1])
        return result

    return planted


td0_return_estimate = _with_slow_kernel(td0_return_estimate)
"""
# Its launch alone would stay far below this.
KERNEL_RATIO = 2
LOOP = re.compile(r"^    for t in reversed\(range\(time_steps\)\):\n", re.MULTILINE)
WAITING_LOOP = r"    first = reward.flatten()[0]\n\g<0>        first.item()\n"
MEMORY = """

def _with_memory(original):
    def planted(self, tensordict):
        held = torch.zeros(2**26, dtype=torch.uint8, device=tensordict["action"].device)
        return original(self, tensordict)

    return planted


DQNLoss.forward = _with_memory(DQNLoss.forward)
"""


@dataclass(frozen=True)
class Comparison:
    title: str
    commit: Callable[[Planter], str]
    cases: Sequence[str]
    # Whether a case's row is the right answer, on the device of that name.
    right: Callable[[CaseResult, str], bool]
    # The exit statuses that go with it.
    statuses: Sequence[int] = (1,)

    def judge(self, record: Record, device: str) -> Result:
        rows = [record.case(name) for name in self.cases]
        right = record.status in self.statuses and all(self.right(row, device) for row in rows)
        detail = f"{'; '.join(map(_words, rows))}. Exit {record.status} in {record.seconds:.0f} s"
        if record.stopped:
            detail += ", at the part's time limit"
        return Result("passed" if right else "FAILED", f"{detail}. {record.summary}")


def _words(row: CaseResult) -> str:
    words = [f"{row.verdict} {row.ratio:.3f}x" if row.ratio else row.verdict]
    words += [f"{name} worse" for name in _worse(row)]
    return ", ".join(words)


def _worse(row: CaseResult) -> list[str]:
    return [name for name, measure in row.measures.items() if measure.verdict == "slower"]


def _is_measured(row: CaseResult) -> bool:
    return row.ratio is not None


COMPARISONS = {
    "same": Comparison(
        "Identical code",
        Planter.comment,
        (TD0, DQN, "losses.PPO.time_loss('eager', 'backward')"),
        lambda row, _: _is_measured(row) and row.verdict in ("same", "undecided"),
        statuses=(0,),
    ),
    "kernel": Comparison(
        "A slow kernel",
        lambda planter: planter.editing({FUNCTIONAL: lambda text: text + KERNEL}),
        (TD0,),
        lambda row, _: row.verdict == "slower" and (row.ratio or 0) > KERNEL_RATIO,
    ),
    "sync": Comparison(
        "A host synchronization in each step",
        lambda planter: planter.editing({FUNCTIONAL: lambda t: LOOP.sub(WAITING_LOOP, t, 1)}),
        (GAE,),
        lambda row, device: row.verdict == "slower" if device == "cuda" else _is_measured(row),
        statuses=(0, 1, 2),  # a CPU has nothing to wait for
    ),
    "memory": Comparison(
        "64 MiB of the device's memory",
        lambda planter: planter.editing({"torchrl/objectives/dqn.py": lambda text: text + MEMORY}),
        (DQN,),
        lambda row, _: "memory" in _worse(row),
    ),
}
