"""The baseline for `torchrl-asv calibrate`: its commits, judged by TorchRL's own suite and method.

That method runs each commit once, and calls a case changed when the means are 5% apart.
The cases are those that get plants.
"""

from collections import Counter

import upstream

from torchrl_asv.builds import releases
from torchrl_asv.calibration import plants
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.git.repository import Repository
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.support.console import say
from torchrl_asv.support.program import run_program

THRESHOLD = 1.05
UNCHANGED_RUNS = 3


def main() -> None:
    project = Project(config.load())
    experiment, batch = Experiment(one_environment(project), "upstream-noise"), plants.batch(1)
    cases = [case for case in project.choose([]) if case.name in plants.TARGETS.values()]
    commits = {"base": experiment.base.hash, "planted": experiment.planter.spinning(batch)}
    commits |= {f"comment-{n + 1}": experiment.planter.comment() for n in range(UNCHANGED_RUNS)}
    with project.exclusive(), project.cache.scratch() as folder:
        upstream.prepare(experiment.env, releases.BUILT_IN[-1], folder)
        for name, commit in commits.items():
            if name not in experiment.records():
                say(f"Running upstream's suite: {name}")
                build = experiment.env.builder.build(
                    Repository(experiment.planter.clone).commit(commit)
                )
                stats = upstream.run(experiment.env, build, folder, cases, {})
                experiment.keep(name, {case: row["mean"] for case, row in stats.items()})
    means = experiment.records()
    base = means.pop("base")
    for name, run in means.items():
        ratios = {case: run[case] / base[case] for case in base}
        changed = sum(not 1 / THRESHOLD <= ratio <= THRESHOLD for ratio in ratios.values())
        print(f"{name}: {changed} of {len(ratios)} cases called changed")
        if name == "planted":
            found = Counter(plant.size for plant in batch if ratios[plant.case] > THRESHOLD)
            for size, number in sorted(Counter(plant.size for plant in batch).items()):
                print(f"  planted {size:.0%}: {found[size]} of {number} called slower")


if __name__ == "__main__":
    raise SystemExit(run_program("upstream_noise.py", main))
