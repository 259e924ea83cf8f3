"""Times our call and upstream's in turns in one process, so that only their work can differ.

Usage: upstream_turns.py CASE...
"""

import json
import shutil
import sys
from pathlib import Path

import upstream

from torchrl_asv.builds import releases
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.support.program import run_program


def main() -> None:
    project = Project(config.load())
    version, cases = releases.BUILT_IN[-1], project.choose(sys.argv[1:])
    with project.exclusive(), project.cache.scratch() as folder:
        env = one_environment(project)
        build = env.builder.build(project.repository.commit(f"v{version}"))
        upstream.prepare(env, version, folder)
        shutil.copytree(project.suite_folder, folder / "tools" / "ours")
        shutil.copy(Path(__file__).with_name("turns_plugin.py"), folder / "tools")
        names = json.dumps({case.upstream_ids[0]: case.name for case in cases})
        upstream.pytest(
            env, build, folder, cases, {"PYTEST_PLUGINS": "turns_plugin", "OURS": names}
        )
        print("| Upstream id | Ours over upstream's, in turns |\n|---|--:|")
        print((folder / "benchmarks" / "turns.md").read_text(), end="")


if __name__ == "__main__":
    raise SystemExit(run_program("upstream_turns.py", main))
