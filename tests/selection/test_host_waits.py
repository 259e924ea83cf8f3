"""Notes on new operations at which the host would wait for a device."""

import json
import subprocess

import pytest
from fakes import ROOT, write

from torchrl_asv.changes.statements import BASE, HEAD, Statement
from torchrl_asv.selection.waits import new_among
from torchrl_asv.worker.protocol import Wait

OPERATIONS = {
    "x[0].item()": [".item()"],
    "x.cpu().numpy()": [".cpu()"],
    "x.to('cpu'), x.to(device=torch.device(\"cpu\"))": [".cpu()"] * 2,
    "x.tolist(), x.numpy()": [".tolist()", ".numpy()"],
    "mask.any() and float(x[0])": ["bool(tensor)", "float(tensor)"],
    "with torch.inference_mode(): bool(x[0]), x[mask]": ["bool(tensor)", "boolean mask"],
    "x.nonzero(), torch.where(mask), x.unique()": ["nonzero()", "where()", "unique()"],
    "torch.equal(x, x), torch.allclose(x, x)": ["equal()", "allclose()"],
    "x[mask] = x[mask]": ["boolean mask"] * 2,
    "x[index[0]], range(index[0])": ["use of a tensor as an integer"] * 2,
    "x.repeat_interleave(index), one_hot(index)": ["repeat_interleave()", "one_hot()"],
    "x.repeat_interleave(index, output_size=3), x.repeat_interleave(2), one_hot(index, 3)": [],
    "x[mask] = 0; x[index] = x[index]; torch.where(mask, x, 0).sum(); len(x)": [],
    "x.to(x.device), x.to(torch.half)": [],
    "x[0].item(); 1 / 0": None,
}
WATCHER = """
import json, sys, torch
from torch.nn.functional import one_hot
from worker import probes, waits
sys.modules[probes.MODULE] = probes
x, mask, index = torch.ones(3), torch.tensor([True, False, True]), torch.arange(3)
for call in calls:
    found = waits.waits_of(call)
    print(json.dumps(found and [wait.operation for wait in found for _ in range(wait.times)]))
"""


def test_each_operation_that_waits_is_named_and_no_other(real_state, tmp_path):
    calls = "".join(f"@calls.append\ndef call():\n    {line}\n" for line in OPERATIONS)
    write(tmp_path, {"watch.py": f"calls = []\n{calls}{WATCHER}"})
    python = next(real_state["env"].glob("*/lib/*/site-packages/torch")).parents[3] / "bin/python"
    (tmp_path / "worker").symlink_to(ROOT / "src/torchrl_asv/worker")
    output = subprocess.check_output([python, tmp_path / "watch.py"], text=True)
    assert dict(zip(OPERATIONS, map(json.loads, output.splitlines()), strict=True)) == OPERATIONS


CHANGED = {
    probe: Statement(function, side, 1, 1, False, False, frozenset(words))
    for probe, (function, side, words) in {
        1: ("f", BASE, "ab"),
        2: ("f", HEAD, "c"),
        3: ("f", HEAD, "abc"),
        4: ("g", HEAD, "d"),
    }.items()
}


@pytest.mark.parametrize(
    ("base", "head", "new"),
    [
        ([], [(2, "item", 1), (0, "cpu", 1)], [2]),
        ([(0, "item", 9)], [(0, "item", 9), (2, "item", 1)], [2]),
        ([(1, "item", 1)], [(2, "item", 1), (3, "item", 1)], [2]),
        ([(1, "item", 1)], [(3, "item", 2)], [3]),
        ([(1, "item", 1)], [(3, "float", 1)], []),
        ([(1, "item", 1)], [(4, "item", 1)], []),
        ([(0, "item", 1)], [(4, "item", 1)], []),
        ([(1, "item", 1)], [(4, "cpu", 1)], [4]),
    ],
    ids=["new", "beside", "one of two", "twice", "respelled", "moved", "bypassed", "unrelated"],
)
def test_what_base_had_too_is_not_new(base, head, new):
    sides = ([Wait(*each) for each in side] for side in (base, head))
    assert [wait.probe for wait in new_among(*sides, CHANGED)] == new
