"""Every case does the work that it claims, on real TorchRL.

WORK_REVISION names the commit of the built-in history (or of TORCHRL_REPO) to check.
WORK_COMPILED=all checks every compiled case, which takes half an hour.
"""

import contextlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from asv.config import Config
from fakes import ROOT

from torchrl_asv.measure.outcomes import FailedError, SkippedError
from torchrl_asv.measure.server import Server
from torchrl_asv.plugin.environment import our_environments
from torchrl_asv.plugin.session import Session
from torchrl_asv.suite.cases import Case
from torchrl_asv.suite.discovery import discover

ALWAYS_COMPILED = (
    "losses.DQN.time_loss('compiled', 'backward')",
    "replay_buffers.ExtendAndSample.time_turns(100000, 'compiled')",
)
NAMES = [
    case.name
    for case in discover(ROOT / "benchmarks").cases
    if case.set == "core"
    or case.name in ALWAYS_COMPILED
    or os.environ.get("WORK_COMPILED") == "all"
]


def checking(name):
    return Case(
        f"work_checks.Work.track_checked({name!r})",
        "benchmarks.work_checks",
        {"timeout": 900},
        0,
        "",
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory, real_state):
    """`real_state` first, so that no other test process waits for it behind this one's lock."""
    suite = shutil.copytree(ROOT / "benchmarks", tmp_path_factory.mktemp("work") / "benchmarks")
    shutil.copy(Path(__file__).with_name("work_checks.py"), suite)
    (suite / "names.json").write_text(json.dumps(NAMES))
    with contextlib.chdir(ROOT):
        session = Session(Config.load())
        with session.exclusive():
            (env,) = our_environments(session.conf, None)
            commit = session.repository.commit(os.environ.get("WORK_REVISION", "v0.15.0"))
            build = env.builder.build(commit)
            cases = [*session.suite.cases, checking("")]
            with contextlib.closing(
                Server(replace(env.launch(), suite=suite), build, cases)
            ) as server:
                yield server


@pytest.mark.parametrize("name", NAMES)
def test_work(server, name):
    try:
        with server.case(checking(name)) as process:
            process.setup()
            assert process.ask("value") == {"value": 1}
    except SkippedError as skip:
        assert "prioritized" in name
        assert not list(server.build.torchrl_folder.glob("torchrl/csrc/*"))
        pytest.skip(str(skip))
    except FailedError as failure:
        pytest.fail(f"{failure}\n{failure.output}", pytrace=False)
