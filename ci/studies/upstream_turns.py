"""Times our call and upstream's in turns in one process, so that only their work can differ.

Usage: upstream_turns.py CASE...
"""

import json
import shutil
import sys
from pathlib import Path

import upstream
from asv.config import Config

from torchrl_asv.builds import releases
from torchrl_asv.project.environment import one_environment
from torchrl_asv.project.project import Session
from torchrl_asv.support.program import run_program


def main() -> None:
    session = Session(Config.load())
    version, cases = releases.BUILT_IN[-1], session.choose(sys.argv[1:])
    with session.exclusive(), session.cache.scratch() as folder:
        env = one_environment(session.conf, None)
        build = env.builder.build(session.repository.commit(f"v{version}"))
        upstream.prepare(env, version, folder)
        shutil.copytree(session.conf.benchmark_dir, folder / "tools" / "ours")
        shutil.copy(Path(__file__).with_name("turns_plugin.py"), folder / "tools")
        names = json.dumps({case.upstream_ids[0]: case.name for case in cases})
        upstream.pytest(
            env, build, folder, cases, {"PYTEST_PLUGINS": "turns_plugin", "OURS": names}
        )
        print("| Upstream id | Ours over upstream's, in turns |\n|---|--:|")
        print((folder / "benchmarks" / "turns.md").read_text(), end="")


if __name__ == "__main__":
    raise SystemExit(run_program("upstream_turns.py", main))
