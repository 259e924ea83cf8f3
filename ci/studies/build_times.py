"""Times a cold build of the newest pinned release, further commits, and a cached one."""

import time

from torchrl_asv.builds import releases
from torchrl_asv.builds.builder import Builder
from torchrl_asv.builds.cache import Cache
from torchrl_asv.calibration.plants import Planter
from torchrl_asv.git.repository import Repository
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.support.program import run_program


def main() -> None:
    project = Project(config.load())
    previous, newest = (f"v{version}" for version in releases.BUILT_IN[-2:])
    rows = ["| Build | Seconds | Share of cold |", "|---|--:|--:|"]
    with project.exclusive(), project.cache.scratch() as scratch:
        env = one_environment(project)
        assert env.builder
        clone = scratch / "clone"
        comment = Planter(project.repository.path, newest, clone).comment()
        empty = Cache(scratch / "cache", project.cache.limit)
        times: list[float] = []
        with empty.locked():
            for what, revision in (
                (f"{newest}, empty cache", newest),
                ("A further commit that changes Python source", comment),
                (f"{previous}: the same C++ sources, another tensordict", previous),
                (f"{newest} again", newest),
            ):
                started = time.perf_counter()
                Builder(env.runtime, empty, None).build(Repository(clone).commit(revision))
                times.append(time.perf_counter() - started)
                rows.append(f"| {what} | {times[-1]:.2f} | {times[-1] / times[0]:.1%} |")
    print("\n".join(rows))


if __name__ == "__main__":
    raise SystemExit(run_program("build_times.py", main))
