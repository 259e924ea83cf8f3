"""Runs TorchRL's own pytest-benchmark suite, from its wheel and unchanged, on one of our Builds."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchrl_asv.builds.builder import Build
from torchrl_asv.builds.index import Index, Published
from torchrl_asv.engine.zygote import VARIABLES
from torchrl_asv.project.environment import Environment
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.processes import run_logged

FILES = {
    "benchmarks.collectors": "test_collectors_benchmark.py",
    "benchmarks.envs": "test_envs_benchmark.py",
    "benchmarks.losses": "test_objectives_benchmarks.py",
    "benchmarks.replay_buffers": "test_replaybuffer_benchmark.py",
    "benchmarks.values": "test_objectives_benchmarks.py",
}
TOOLS = ["pytest==9.2.0", "pytest-benchmark==5.3.1"]
# Keeps the wanted ids. Upstream skips Pong without a GPU, although it needs none.
CHOOSER = """
import json, os
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.name in json.loads(os.environ["WANTED"])]
    for item in items:
        if item.name.endswith("_pixels"):
            import ale_py
            item.own_markers.clear()
"""


def prepare(env: Environment, version: str, folder: Path) -> None:
    wheel = Published.parse("torchrl", version)
    assert wheel
    runtime = env.runtime
    with zipfile.ZipFile(Index(runtime.python, runtime.logs).download(wheel, folder)) as archive:
        archive.extractall(folder, [n for n in archive.namelist() if n.startswith("benchmarks/")])
    command = [str(runtime.python), "-m", "pip", "install", "--target", "tools", *TOOLS]
    run_logged(command, runtime.logs / "upstream-tools.log", cwd=folder)
    (folder / "tools" / "chooser.py").write_text(CHOOSER)
    (folder / "pytest.ini").write_text("[pytest]\n")


def run(
    env: Environment,
    build: Build,
    folder: Path,
    cases: Sequence[Case],
    extra: Mapping[str, str],
) -> dict[str, dict[str, float]]:
    """Each case's statistics in seconds, by its name in our suite."""
    pytest(env, build, folder, cases, {"PYTEST_ADDOPTS": "--benchmark-json=out.json", **extra})
    rows = json.loads((folder / "benchmarks" / "out.json").read_text())["benchmarks"]
    stats = {row["name"]: row["stats"] for row in rows}
    return {case.name: stats[case.upstream_ids[0]] for case in cases}


def pytest(
    env: Environment,
    build: Build,
    folder: Path,
    cases: Sequence[Case],
    extra: Mapping[str, str],
) -> None:
    variables = {name: value for name, value in VARIABLES.items() if name.endswith("THREADS")}
    variables |= {"MUJOCO_GL": "disable", "PYTHONPATH": str(folder / "tools"), **extra}
    variables["WANTED"] = json.dumps([case.upstream_ids[0] for case in cases])
    command = [str(env.runtime.python), "-m", "pytest", "-p", "chooser"]
    run_logged(
        [*command, *sorted({FILES[case.module] for case in cases})],
        env.runtime.logs / f"upstream-{cases[0].module}.log",
        cwd=folder / "benchmarks",
        env=env.runtime.environ() | build.variables() | variables,
    )
