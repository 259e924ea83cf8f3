"""Compares the extended set on a comment, and on four faults planted in real TorchRL's source.

Usage: extended_trials.py [TRIAL...]. It makes the trials that are missing, all by default, and
prints every one made so far.
"""

import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

from torchrl_asv.calibration import trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.support.program import run_program


@dataclass(frozen=True)
class Fault:
    target: str
    # The body of a function that replaces the target, which it knows as `original`.
    body: str
    # The cases that are compared, which include some that the fault leaves alone.
    pattern: str


FAULTS = {
    "linear-cost": Fault(
        "RandomSampler.sample",
        "__import__('torch').ones(len(args[0])).sum(); return original(self, *args, **kwargs)",
        r"growth\.Draw.*'(random|prioritized)'",
    ),
    "extra-copy": Fault(
        "TensorDictReplayBuffer.extend",
        "return original(self, args[0].clone(), *args[1:], **kwargs)",
        r"extended\.memory",
    ),
    "leak": Fault(
        "Collector.rollout",
        "batch = original(self, *args, **kwargs);"
        " vars(self).setdefault('_kept', []).append(batch.clone()); return batch",
        r"extended\.memory",
    ),
    "graph-break": Fault(
        "DQNLoss.forward",
        "losses = original(self, *args, **kwargs);"
        " return losses if losses['loss'].isfinite() else None",
        r"compile_health\.Counts.*'(dqn|ddpg)'",
    ),
}
# The eager set goes in shards, so that little is lost when the study is interrupted.
SHARDS = {f"comment-{number}": f"{number}/4" for number in range(1, 5)}
COMMENTS = (*SHARDS, "comment-compiling")


def trial(project: Project, experiment: Experiment, name: str) -> dict[str, Any]:
    variables = {"TORCHRL_REPO": ""}
    if fault := FAULTS.get(name):
        commit, chosen = experiment.planter.replacing(fault.target, fault.body), [fault.pattern]
    elif name in SHARDS:
        commit, chosen = experiment.planter.comment(), []
        variables |= {"TORCHRL_ASV_SET": "extended-eager", "TORCHRL_ASV_SHARD": SHARDS[name]}
    else:
        commit = experiment.planter.comment()
        extended = [case for case in project.suite.cases if case.set == "extended"]
        chosen = [case.name for case in extended if case.compiles]
    experiment.prebuild(experiment.base.hash, commit)
    arguments = [experiment.base.hash, commit, *(f"--bench={pattern}" for pattern in chosen)]
    log = experiment.folder / f"{name}.log"
    return trials.run(experiment.project, arguments, variables, False, log)


def main() -> None:
    names = [*FAULTS, *COMMENTS]
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"There is no trial {min(unknown)}. Choose from: {' '.join(names)}")
    project = Project(config.load())
    experiment = Experiment(one_environment(project), "extended-trials")
    experiment.make(sys.argv[1:] or names, lambda name: trial(project, experiment, name))
    for name, record in experiment.records().items():
        tally = Counter(row["verdict"] for row in record["cases"])
        verdicts = ", ".join(f"{number} {verdict}" for verdict, number in tally.most_common())
        cost = f"{record['seconds']:.0f} s, {record['memory'] / 1e9:.1f} GB"
        print(f"{name}: {verdicts}; exit {record['status']}; {cost}")
        for row in record["cases"]:
            if row["verdict"] in ("slower", "faster", "broken", "failed"):
                change = f"{row['base']:.4g} to {row['head']:.4g}" if row["pairs"] else ""
                print(f"  {row['verdict']}: {row['name']} {change} {row['unit']}")


if __name__ == "__main__":
    raise SystemExit(run_program("extended_trials.py", main))
