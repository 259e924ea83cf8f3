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
    return Case(checker, "benchmarks.work_checks", {"timeout": 900}, 0, "", **needs)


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
            assert process.ask("value") == {"value": 1}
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
assert dynamo.counts()["values"] == {"graph_breaks": 0, "recompiles": 0}
work(torch.ones(1), "break")
assert min(dynamo.counts()["values"].values()) > 0
assert "torch._inductor.compile_fx" not in __import__("sys").modules
"""


def test_a_trace_counts_breaks_and_recompiles_without_the_compiler(server):
    with server.case(checking(ALWAYS_COMPILED[0])) as process:
        assert process.ask("prove", code=TRACE) == {}
