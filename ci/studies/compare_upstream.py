"""Times the core set, or the cases named, and TorchRL's own suite on one Build, and prints both.

Neither side is paired, so a slow spell of the machine makes gaps too. A case with a gap is timed
twice more on both sides, and upstream's also under our allocator settings; the best times count.
"""

import contextlib
import statistics
import sys
from collections import defaultdict
from collections.abc import Sequence

import upstream

from torchrl_asv.builds import releases
from torchrl_asv.engine import alone
from torchrl_asv.engine.context import RunContext
from torchrl_asv.engine.server import Server
from torchrl_asv.engine.zygote import VARIABLES
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.console import say
from torchrl_asv.support.program import run_program

GAP = 1.5
RETRIES = 2
ALLOCATOR = {name: value for name, value in VARIABLES.items() if "MALLOC" in name}
HEADING = """| Upstream id | Upstream, ms | Ours, ms | Ratio | Best of three | Same allocator |
|---|--:|--:|--:|--:|--:|"""


def median_time(server: Server, case: Case) -> float:
    return statistics.median(alone.measure(server, case).values)


def main() -> None:
    project = Project(config.load())
    version = releases.BUILT_IN[-1]
    core = project.choose(sys.argv[1:])
    ours, theirs, tuned = (defaultdict[Case, list[float]](list) for _ in range(3))
    with project.exclusive(), project.cache.scratch() as folder:
        env = one_environment(project)
        build = env.builder.build(project.repository.commit(f"v{version}"))
        upstream.prepare(env, version, folder)

        def measure(cases: Sequence[Case], retry: bool) -> None:
            for times, variables in [(theirs, {}), *[(tuned, ALLOCATOR)] * retry]:
                stats = upstream.run(env, build, folder, cases, variables)
                for case in cases:
                    times[case].append(stats[case.name]["median"])
            with contextlib.closing(Server(RunContext(env), build, cases)) as server:
                for case in cases:
                    ours[case].append(median_time(server, case))

        for module in dict.fromkeys(case.module for case in core):
            say(f"Timing {module}")
            measure([case for case in core if case.module == module], retry=False)
        gaps = [case for case in core if not 1 / GAP <= ours[case][0] / theirs[case][0] <= GAP]
        for _ in range(RETRIES if gaps else 0):
            say(f"Timing the {len(gaps)} gaps again")
            measure(gaps, retry=True)
    print(HEADING)
    for case in core:
        old, new = theirs[case][0], ours[case][0]
        cells = [
            f"`{case.upstream_ids[0]}`",
            f"{old * 1e3:.4g}",
            f"{new * 1e3:.4g}",
            f"{new / old:.2f}",
        ]
        cells += [
            f"{min(ours[case]) / min(t[case]):.2f}" if case in gaps else "" for t in (theirs, tuned)
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    raise SystemExit(run_program("compare_upstream.py", main))
