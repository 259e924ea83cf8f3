"""Every case does the work that it claims, on real TorchRL.

WORK_REVISION names the commit of the built-in history (or of TORCHRL_REPO) to check.
WORK_COMPILED=all checks every case of the compiled set, which takes half an hour.
WORK_EXTENDED=all adds the extended set's other recipes, larger sizes and compiling cases.
"""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from fakes import ROOT

from torchrl_asv.engine.context import RunContext
from torchrl_asv.engine.outcomes import FailedError, SkippedError
from torchrl_asv.engine.server import Server
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.suite.cases import Case
from torchrl_asv.suite.discovery import discover
from torchrl_asv.worker.protocol import Prove, SuiteSpec

# They share one server, which holds the lock of the real cache.
pytestmark = pytest.mark.xdist_group("real")

ALWAYS_COMPILED = (
    "losses.DQN.time_loss('compiled', 'backward')",
    "replay_buffers.ExtendAndSample.time_turns(100000, 'compiled')",
    "extended.compile_health.Counts.track_graph_breaks('dqn')",
    "extended.compile_health.Counts.track_recompiles('dqn')",
)
# Rows that take seconds each, and whose tables have quicker ones.
LONG_ROWS = re.compile(
    r"(Aged|Late)\..*'(Coll|DQN|Trans)|AsyncEnvPool|Transformer\w+\..*(32|bf16.*)\)"
)
EVERY_NTH_ROW = 5
SIZES = {"batch", "episode", "frames", "image", "images", "lanes", "observation", "rows"}


def wanted(case):
    if case.set == "core" or os.environ.get(f"WORK_{case.set.upper()}") == "all":
        return True
    if case.recipe:
        long = case.compiles or LONG_ROWS.search(case.name)
        return case.index % EVERY_NTH_ROW == 0 and not long
    grid = zip(
        case.benchmark["param_names"], case.benchmark["params"], case.combination, strict=True
    )
    smallest = all(value == values[0] for name, values, value in grid if name in SIZES)
    return case.name in ALWAYS_COMPILED or (
        smallest and not case.compiles and "cpu" in case.devices
    )


CASES = {case.name: case for case in discover(ROOT / "benchmarks").cases if wanted(case)}


def checking(name):
    checker = f"work_checks.Work.track_checked({name!r})"
    # As in a comparison, only the workers of a `setup` are forked.
    needs = {key: getattr(CASES.get(name), key, False) for key in ("multiprocess", "compiles")}
    return Case(
        checker, SuiteSpec("benchmarks.work_checks", checker), {"timeout": 900}, 0, "", **needs
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory, real_state):
    """`real_state` first, so that no other test process waits for it behind this one's lock."""
    suite = shutil.copytree(ROOT / "benchmarks", tmp_path_factory.mktemp("work") / "benchmarks")
    for checks in Path(__file__).parent.glob("*_checks.py"):
        shutil.copy(checks, suite)
    (suite / "names.json").write_text(json.dumps({name: c.module for name, c in CASES.items()}))
    with contextlib.chdir(ROOT):
        project = Project(config.load())
        with project.exclusive():
            commit = project.repository.commit(os.environ.get("WORK_REVISION", "v0.15.0"))
            context = RunContext(one_environment(project)).for_commit(commit)
            build = context.environment.builder.build(commit)
            cases, project.suite_folder = [*project.suite.cases, checking("")], suite
            with contextlib.closing(Server(context, build, cases)) as server:
                yield server


@pytest.mark.parametrize("name", CASES)
def test_work(server, name):
    try:
        with server.case(checking(name)) as process:
            process.setup()
            assert process.value() == 1
    except SkippedError as skip:
        absent = str(skip).partition(" absent: ")[0]
        assert absent == "package" or (absent == "API" and "WORK_REVISION" in os.environ)
        pytest.skip(str(skip))
    except FailedError as failure:
        pytest.fail(f"{failure}\n{failure.output}", pytrace=False)


TRACE = """
import torch
from _torchrl_asv_worker import dynamo
dynamo.without_compiler()
@torch.compile(fullgraph=True)
def work(x, mode):
    torch._dynamo.graph_break() if mode == "break" else None
    return x + 1
work(torch.ones(1), "whole")
assert dynamo.counts().values == {"graph_breaks": 0, "recompiles": 0}
work(torch.ones(1), "break")
assert dynamo.counts().values == {"graph_breaks": 1, "recompiles": 1}
for mode in "abcd":
    work(torch.ones(1), mode)
assert dynamo.counts().signs["recompiles"]["work"] == 5, dynamo.counts()
torch.compile(lambda x: x[x > 0].sum())(torch.ones(2))
whom = sorted(reason.rpartition("(")[2] for reason in dynamo.counts().signs["graph breaks"])
assert whom == ["only without fullgraph=True)", "with any settings)"], whom
assert "torch._inductor.compile_fx" not in __import__("sys").modules
"""


def test_a_trace_counts_breaks_and_recompiles_without_the_compiler(server):
    with server.case(checking(ALWAYS_COMPILED[0])) as process:
        process.ask(Prove(TRACE))


TENSORS = """
import types, torch
from _torchrl_asv_worker import leftovers
from _torchrl_asv_worker.workloads.suite import SuiteCase
from asv_runner.benchmarks.mem import MemBenchmark

def bytes_of(made):
    benchmark = MemBenchmark("mem_it", types.new_class, [])
    return SuiteCase.value(types.SimpleNamespace(benchmark=benchmark, call=lambda: made))

from tensordict import TensorDict
def nested(size):
    tensor = torch.zeros(size)
    return [TensorDict({"a": tensor, "view": tensor[:5], "b": {"c": tensor.double()}}, [])]
assert bytes_of(lambda: torch.zeros(2000)) - bytes_of(lambda: torch.zeros(1000)) == 4000
assert bytes_of(lambda: nested(2000)) - bytes_of(lambda: nested(1000)) == 12000

# Mapped memory is hidden from glibc's counters, as that of an allocator of torch's own is.
def cycle():
    held = [torch.zeros(2**20, dtype=torch.uint8).share_memory_()]
    held.append(held)
assert leftovers.look(cycle, 4).values["garbage"] < 2**16
leftovers._hides_tensors = lambda _: True
assert leftovers.look(cycle, 4).values["garbage"] >= 2**20
"""


def test_the_storage_of_tensors_counts_as_memory(server):
    with server.case(checking(ALWAYS_COMPILED[0])) as process:
        process.ask(Prove(TENSORS))
