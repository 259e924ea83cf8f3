"""Times the core set and TorchRL's own pytest-benchmark suite on one Build, and prints both.

Upstream's suite comes from the wheel of the newest pinned release and runs unchanged, with one
thread. A case whose times are far apart is run there again under our allocator settings.
"""

import contextlib
import json
import statistics
import sys
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from asv.config import Config

from torchrl_asv.builds import releases
from torchrl_asv.builds.builder import Build
from torchrl_asv.builds.index import Index, Published
from torchrl_asv.console import say
from torchrl_asv.measure import single
from torchrl_asv.measure.server import VARIABLES, Server
from torchrl_asv.plugin.environment import TorchRLEnvironment, our_environments
from torchrl_asv.plugin.session import Session
from torchrl_asv.processes import run_logged
from torchrl_asv.suite.cases import Case

GAP = 1.5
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


def prepare(env: TorchRLEnvironment, version: str, folder: Path) -> None:
    wheel = Published.parse("torchrl", version)
    assert wheel
    runtime = env.runtime
    with zipfile.ZipFile(Index(runtime.python, runtime.logs).download(wheel, folder)) as archive:
        archive.extractall(folder, [n for n in archive.namelist() if n.startswith("benchmarks/")])
    command = [str(runtime.python), "-m", "pip", "install", "--target", "tools", *TOOLS]
    run_logged(command, runtime.logs / "upstream-tools.log", cwd=folder)
    (folder / "tools" / "chooser.py").write_text(CHOOSER)
    (folder / "pytest.ini").write_text("[pytest]\n")


def upstream(
    env: TorchRLEnvironment,
    build: Build,
    folder: Path,
    cases: Sequence[Case],
    extra: Mapping[str, str],
) -> dict[str, float]:
    """Median seconds by upstream id."""
    variables = {name: value for name, value in VARIABLES.items() if name.endswith("THREADS")}
    variables |= {"MUJOCO_GL": "disable", "PYTHONPATH": str(folder / "tools"), **extra}
    variables["WANTED"] = json.dumps([case.upstream_ids[0] for case in cases])
    command = [
        str(env.runtime.python),
        "-m",
        "pytest",
        "-p",
        "chooser",
        "--benchmark-json=out.json",
    ]
    run_logged(
        [*command, FILES[cases[0].module]],
        env.runtime.logs / f"upstream-{cases[0].module}.log",
        cwd=folder / "benchmarks",
        env=env.runtime.environ() | build.variables() | variables,
    )
    rows = json.loads((folder / "benchmarks" / "out.json").read_text())["benchmarks"]
    return {row["name"]: row["stats"]["median"] for row in rows}


def ours(server: Server, case: Case) -> float:
    samples = []
    for _ in range(2):
        with server.case(case) as process:
            timing = process.setup()
            assert timing
            samples += single.sample(process, timing).seconds_per_call
            process.ask("teardown")
    return statistics.median(samples)


def main() -> None:
    session = Session(Config.load())
    version = releases.BUILT_IN[-1]
    rows = ["| Upstream id | Upstream, ms | Ours, ms | Ratio | With our allocator settings |"]
    rows.append("|---|--:|--:|--:|--:|")
    with session.exclusive(), session.cache.scratch() as folder:
        (env,) = our_environments(session.conf, None)
        build = env.builder.build(session.repository.commit(f"v{version}"))
        prepare(env, version, folder)
        core = session.choose(sys.argv[1:])
        for module in dict.fromkeys(case.module for case in core):
            say(f"Timing {module}")
            cases = [case for case in core if case.module == module]
            theirs = upstream(env, build, folder, cases, {})
            with contextlib.closing(Server(env.launch(), build, cases)) as server:
                times = {case: ours(server, case) for case in cases}
            ratios = {case: times[case] / theirs[case.upstream_ids[0]] for case in cases}
            gaps = [case for case in cases if not 1 / GAP <= ratios[case] <= GAP]
            allocator = {name: value for name, value in VARIABLES.items() if "MALLOC" in name}
            again = upstream(env, build, folder, gaps, allocator) if gaps else {}
            for case in cases:
                known = case.upstream_ids[0]
                second = f"{times[case] / again[known]:.2f}" if known in again else ""
                cells = f"{theirs[known] * 1e3:.4g} | {times[case] * 1e3:.4g} | {ratios[case]:.2f}"
                rows.append(f"| `{known}` | {cells} | {second} |")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
