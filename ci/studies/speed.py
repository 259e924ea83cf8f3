"""How long `asv continuous COMMIT` takes on real commits, beside another release on this machine.

Each release has a cache of its own. When a trial starts, that holds the compiled extension and the
tensordict, and nothing else. So neither the order of trials nor an interruption changes a time.
"""

import argparse
import dataclasses
import random
import shutil
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

from torchrl_asv.calibration import plants, trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.records import Record
from torchrl_asv.git.repository import Commit, Repository
from torchrl_asv.project import layout
from torchrl_asv.support.console import count
from torchrl_asv.support.errors import Error
from torchrl_asv.support.hashing import digest

from .edits import Code
from .planted import open_experiment

MOST_SECONDS, RECENT_COMMITS = 300, 150
# The code of the cases with workers, which are the slowest, and how many drawn commits edit it.
WORKERS = ("torchrl/collectors/", "torchrl/envs/batched_envs.py", "torchrl/envs/async_envs.py")
LEAST_WITH_WORKERS = 3
HUB, HUB_FUNCTION = "step_mdp", "torchrl/envs/utils.py::step_mdp"
# The cache entries that stay: the extension, its object files, tensordicts, and whose they are.
PREPARED = ("native-", "objects-", "tensordict-", "pairing-")


@dataclass(frozen=True)
class Release:
    title: str
    # Of its project's folder, and in its trials' names.
    name: str
    program: Sequence[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("commits", metavar="COMMIT", nargs="*", help="of TORCHRL_REPO")
    parser.add_argument("--seed", type=int, help="draw recent commits of TORCHRL_REPO")
    parser.add_argument("--count", type=int, default=10, metavar="N", help="how many (10)")
    parser.add_argument(
        "--without", nargs="+", default=[], metavar="COMMIT", help="never draw these"
    )
    parser.add_argument("--step-mdp", action="store_true", help="a harmless edit of step_mdp")
    parser.add_argument("--other", type=Path, metavar="ASV", help="another release's asv program")
    parser.add_argument("--only", choices=["this", "other"], help="make one release's trials")
    parser.set_defaults(run=study)


def study(args: argparse.Namespace) -> None:
    if not (args.commits or args.step_mdp or args.seed is not None):
        raise Error("Give commits, --seed or --step-mdp.")
    releases = [Release("this", "this", trials.ASV)]
    if args.other:
        program = str(args.other.absolute())
        releases.append(Release("other", f"other-{digest(program)[:8]}", [program]))
    elif args.only == "other":
        raise Error("Name the other release's asv program with --other.")
    experiment = open_experiment("speed")
    commits = _chosen(experiment, args)
    wanted = {
        f"{label}-{release.name}": (commit, release)
        for label, commit in commits.items()
        for release in releases
        if args.only in (None, release.title)
    }
    experiment.make(wanted, lambda name: _timed(experiment, name, *wanted[name]))
    print(table(list(commits), releases, experiment.made()))


def drawn(tip: Commit, seed: int, size: int, without: Sequence[str] = ()) -> list[str]:
    recent = tip.repository.hashes(f"-{RECENT_COMMITS} {tip.hash}", ":(glob)torchrl/**/*.py")
    editing_workers = set(tip.repository.hashes(tip.hash, *WORKERS))
    random.Random(seed).shuffle(recent)
    recent = [known for known in recent if not known.startswith(tuple(without))]
    with_workers = [known for known in recent if known in editing_workers][:LEAST_WITH_WORKERS]
    if len(recent) < size or len(with_workers) < LEAST_WITH_WORKERS:
        raise Error(f"There are too few commits to draw {size} from.")
    return list(dict.fromkeys([*with_workers, *recent]))[:size]


def _chosen(experiment: Experiment, args: argparse.Namespace) -> dict[str, Commit]:
    project, planter = experiment.env.project, experiment.planter
    if (args.commits or args.seed is not None) and not project.settings.repo:
        raise Error("Set TORCHRL_REPO to a clone of pytorch/rl.")
    names = [] if args.seed is None else drawn(experiment.base, args.seed, args.count, args.without)
    real = map(project.repository.commit, [*args.commits, *names])
    commits = {commit.hash[:9]: commit for commit in real}
    if args.step_mdp:
        head = planter.editing(Code("_unused = None").edit(HUB_FUNCTION))
        commits[HUB] = Repository(planter.clone).commit(head)
    return commits


def _timed(experiment: Experiment, name: str, commit: Commit, release: Release) -> Record:
    project, log = experiment.folder / release.name, experiment.folder / f"{name}.log"
    experiment.configure(project, layout.INSTALLED_SUITE)
    variables = {"TORCHRL_REPO": str(commit.repository.path)}
    trial = trials.Trial(["continuous", commit.hash], variables=variables, program=release.program)
    # One call of one case builds both sides. `continuous` might leave out the extension.
    sides = f"{commit.hash}~2..{commit.hash}"
    one_call = ["run", "--quick", sides, f"--bench={plants.TENSOR_WORK.case}"]
    build_log = log.with_suffix(".build.log")
    trials.run(dataclasses.replace(trial, arguments=one_call), project, build_log)
    for entry in (project / layout.STATE).glob("cache/entries/*"):
        if not entry.name.startswith(PREPARED):
            shutil.rmtree(entry)
    return trials.watch(dataclasses.replace(trial, most_seconds=MOST_SECONDS), project, log)


def _measured(record: Record) -> str:
    if not record.statements:
        return ""
    return f"{sum(each.measured for each in record.statements)} of {len(record.statements)}"


def table(labels: Sequence[str], releases: Sequence[Release], made: Mapping[str, Record]) -> str:
    rows = []
    for label in labels:
        for release in releases:
            if record := made.get(f"{label}-{release.name}"):
                status = "stopped" if record.stopped else record.status
                share = _measured(record)
                rows.append((label, release.title, record.seconds, status, share, record.summary))
    headers = ["Commit", "Release", "Seconds", "Exit", "Statements measured", "Headline"]
    lines = [tabulate(rows, headers, "github", floatfmt=".0f", disable_numparse=[0]), ""]
    # A ratio needs the same commits on both sides.
    started = [each for each in releases if any(row[1] == each.title for row in rows)]
    real = [label for label in labels if label != HUB]
    if shared := [label for label in real if all(f"{label}-{r.name}" in made for r in started)]:
        medians, commits = [], count(len(shared), "commit")
        for release in started:
            median = statistics.median(made[f"{label}-{release.name}"].seconds for label in shared)
            lines.append(f"Median of {commits}, {release.title}: {median:.0f} s")
            medians.append(median)
        if len(medians) == 2:
            lines.append(f"Ratio of this to other: {medians[0] / medians[1]:.2f}")
    return "\n".join(lines)
