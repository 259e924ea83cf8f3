"""How well the default set of `asv continuous` chooses. Trials are saved, so each study resumes.

| Usage | Study |
|---|---|
| selection.py work [N] | The work chosen for each of the last N code commits of TORCHRL_REPO |
| selection.py real [COMMIT...] | `asv continuous` on these, or a seeded ten that reach a case |
| selection.py misses | Seeded edits at the tip of TORCHRL_REPO, against a fresh trace there |
| selection.py plants | `asv continuous` on a planted edit of each kind |
"""

import dataclasses
import json
import random
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from planted_edits import BASE, PLANTS
from tabulate import tabulate

from torchrl_asv.builds import packages
from torchrl_asv.builds.builder import Build
from torchrl_asv.calibration import trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.changes.change import Edit
from torchrl_asv.changes.source import MODULE
from torchrl_asv.engine.context import RunContext
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.selection import footprints, shards
from torchrl_asv.selection.analyzer import ChangeAnalyzer
from torchrl_asv.selection.selector import Selector
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.hashing import digest
from torchrl_asv.support.program import run_program
from torchrl_asv.support.progress import Progress

EDITED_FUNCTIONS, SHARDS, REAL_COMMITS = 300, 100, 10


def records(experiment: Experiment, kind: str) -> dict[str, dict[str, Any]]:
    found = experiment.records().items()
    return {name.removeprefix(f"{kind}-"): row for name, row in found if name.startswith(kind)}


def continuous(
    experiment: Experiment, name: str, base: str, head: str, shard: str = ""
) -> dict[str, Any]:
    log = experiment.folder / f"{name}.log"
    variables = {"TORCHRL_REPO": "", "TORCHRL_ASV_SET": "", "TORCHRL_ASV_SHARD": shard}
    record = trials.watch(experiment.project, ["continuous", base, head], variables, False, log)
    report = json.loads((experiment.project / ".asv/reports/latest.json").read_bytes())
    return record | {"summary": report["summary"]}


def show_runs(experiment: Experiment, kind: str) -> None:
    rows = [
        (n[:24], round(r["seconds"]), r["status"], r["summary"])
        for n, r in records(experiment, kind).items()
    ]
    print(tabulate(rows, ["Trial", "Seconds", "Exit", "Summary"], "github"))


def work(experiment: Experiment, commits: str = "100") -> None:
    """All commits get the tip's tensordict, and none is tried out until a case is traced on it."""
    environment, project = experiment.env, experiment.env.project
    hashes = project.repository.hashes(
        f"-{commits} {experiment.base.hash}", ":(glob)torchrl/**/*.py"
    )
    with project.exclusive():
        tip, analyzer = (
            environment.builder.build(experiment.base),
            ChangeAnalyzer(RunContext(environment)),
        )

        def build(revision: str) -> Build:
            commit = project.repository.commit(revision)
            folder = packages.install(commit, environment.runtime, project.cache)
            return dataclasses.replace(tip, commit=commit, torchrl_folder=folder)

        def trial(name: str) -> dict[str, Any]:
            head = name.removeprefix("work-")
            selection = analyzer.select(build(f"{head}^"), build(head), trace_head=False)
            return {"cases": [case.name for case in selection.chosen], "notes": selection.notes}

        experiment.make([f"work-{known}" for known in hashes], trial)
    seconds = shards.expected(project.suite.cases, shards.durations(project.suite))
    by_name = {case.name: value for case, value in seconds.items()}
    core = sum(value for case, value in seconds.items() if case.set == "core")
    made = records(experiment, "work")
    shares = [sum(by_name[name] for name in made[known]["cases"]) / core for known in hashes]
    reaching = sorted(filter(None, shares))
    print(f"{len(reaching)} of {len(shares)} commits reach a case. As a share of the core set:")
    median, high = statistics.median(reaching), reaching[len(reaching) * 9 // 10]
    print(f"mean of all {statistics.fmean(shares):.3f}", end="; ")
    print(f"of those, median {median:.3f}, 90th percentile {high:.3f}")


def real(experiment: Experiment, *commits: str) -> None:
    reaching = sorted(known for known, row in records(experiment, "work").items() if row["cases"])

    def trial(name: str) -> dict[str, Any]:
        head = name.removeprefix("real-")
        experiment.prebuild(f"{head}^", f"{head}^")
        return continuous(experiment, name, f"{head}^", head)

    if not commits and len(reaching) < REAL_COMMITS:
        sys.exit("Run the study `work` first, or name the commits.")
    chosen = commits or random.Random(0).sample(reaching, REAL_COMMITS)
    repository = experiment.env.project.repository
    experiment.make([f"real-{repository.commit(name).hash}" for name in chosen], trial)
    show_runs(experiment, "real")


def misses(experiment: Experiment) -> None:
    """Each edit starts from the shipped map alone. What it asks to have traced is looked up."""
    environment, project = experiment.env, experiment.env.project
    cases, durations = project.runnable(), shards.durations(project.suite)
    with project.exclusive():
        build = environment.builder.build(experiment.base)
        with ChangeAnalyzer(RunContext(environment)).footprints(build, guided=False) as fresh:
            fresh.renew(cases)
    truth = {case: found for case in cases if (found := fresh.current(case))}
    run = set().union(*(footprint.functions for footprint in truth.values()))
    functions = sorted(f for f in run if f.startswith("torchrl/") and not f.endswith(MODULE))
    shipped, missed = footprints.read(project.suite_folder / footprints.SHIPPED), []
    traced: list[Case] = []

    def trace(
        wanted: Sequence[Case], _: object
    ) -> Iterator[tuple[Case, footprints.Footprint | str]]:
        traced.extend(wanted)
        return ((case, truth.get(case) or fresh.failures[case]) for case in wanted)

    conditions = digest(environment.requirements, project.settings.device)
    with Progress() as progress, tempfile.TemporaryDirectory() as folder:
        for done, function in enumerate(random.Random(0).sample(functions, EDITED_FUNCTIONS)):
            progress.show(f"Edit {done + 1} of {EDITED_FUNCTIONS}")
            known = footprints.Footprints(
                fresh.source, trace, Path(folder, str(done)), [shipped], conditions
            )
            chosen = Selector(cases, known, durations).select([Edit(function, {function})]).chosen
            runners = {case for case, footprint in truth.items() if function in footprint.functions}
            if runners.isdisjoint(chosen) or any(c.set == "core" for c in runners - set(chosen)):
                missed.append(function)
    print(
        f"{len(fresh.failures)} cases fail here.",
        "An edit has",
        f"{len(traced) / EDITED_FUNCTIONS:.0f} cases traced, on average.",
    )
    print(f"{len(missed)} of {EDITED_FUNCTIONS} edits miss:", *missed, sep="\n  ")


def plants(experiment: Experiment) -> None:
    project, base = experiment.env.project, experiment.planter.editing(BASE)
    cases = project.runnable()
    parts = shards.divide_chosen(cases, cases, shards.durations(project.suite), SHARDS)
    homes = {case.name: f"{n}/{SHARDS}" for n, part in enumerate(parts, 1) for case in part}

    def trial(name: str) -> dict[str, Any]:
        plant = PLANTS[name.removeprefix("plant-")]
        head = experiment.planter.editing(plant.edits, base)
        return continuous(experiment, name, base, head, homes.get(plant.shard_of, ""))

    experiment.prebuild(base, base)
    experiment.make([f"plant-{name}" for name in PLANTS], trial)
    show_runs(experiment, "plant")


def main() -> None:
    studies: dict[str, Any] = {study.__name__: study for study in (work, real, misses, plants)}
    if not sys.argv[1:] or sys.argv[1] not in studies:
        sys.exit(__doc__)
    experiment = Experiment(one_environment(Project(config.load())), "selection")
    studies[sys.argv[1]](experiment, *sys.argv[2:])


if __name__ == "__main__":
    raise SystemExit(run_program("selection.py", main))
