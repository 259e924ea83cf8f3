"""Whether the shipped map leads to the cases that run a function at the tip of TORCHRL_REPO."""

import random
import tempfile
from pathlib import Path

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
from torchrl_asv.support.progress import Progress


def study(edits: int) -> None:
    """Each edit starts from the shipped map alone. What it asks to have traced is looked up."""
    project = Project(config.load())
    environment = one_environment(project)
    cases, durations = project.runnable(), shards.durations(project.suite)
    with project.exclusive():
        build = environment.builder.build(project.commit(None))
        fresh = ChangeAnalyzer(RunContext(environment)).renewed(build, cases, guided=False)
    truth = {case: found for case in cases if (found := fresh.current(case))}
    run = set().union(*(footprint.functions for footprint in truth.values()))
    functions = sorted(f for f in run if f.startswith("torchrl/") and not f.endswith(MODULE))
    shipped, missed = footprints.read(project.suite_folder / footprints.SHIPPED), []
    traced: list[Case] = []

    conditions = digest(environment.requirements, project.settings.device)
    with Progress() as progress, tempfile.TemporaryDirectory() as folder:
        for done, function in enumerate(random.Random(0).sample(functions, edits)):
            progress.show(f"Edit {done + 1} of {edits}")
            known = footprints.Footprints(fresh.source, Path(folder, "map"), [shipped], conditions)
            selector = Selector(cases, known, durations)
            while True:
                selection = selector.select([Edit(function, {function})])
                chosen = selection.chosen
                if not (
                    stale := [c for c in (*chosen, *selection.doubtful) if not known.is_settled(c)]
                ):
                    break
                traced += stale
                for case in stale:
                    known.learn(case, truth.get(case) or fresh.failures[case])
            runners = {case for case, footprint in truth.items() if function in footprint.functions}
            if runners.isdisjoint(chosen) or any(c.set == "core" for c in runners - set(chosen)):
                missed.append(function)
    print(f"{len(fresh.failures)} cases fail here.")
    print(f"An edit has {len(traced) / edits:.0f} cases traced, on average.")
    print(f"{len(missed)} of {edits} edits miss:", *missed, sep="\n  ")
