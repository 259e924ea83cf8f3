"""The trials of a calibration. Each is saved as it ends, so an interrupted calibration resumes."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..project import layout
from ..project.environment import Environment
from ..suite.cases import Case
from . import plants, summary, trials
from .experiment import Experiment

OURS = ("quiet", "loaded", "core", "planted", "hidden", "single")
FORKED_STOCK = ("stock", "stock-planted", "stock-whole")
STOCK = (*FORKED_STOCK, "stock-spawn", "stock-workers")
SAMPLE_EVERY = 12


@dataclass(frozen=True)
class Trial:
    kind: str
    number: int
    commit: str
    cases: Sequence[Case]

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.number}"

    def arguments(self, base: str) -> list[str]:
        launch = ["--launch-method=forkserver"] if self.kind in FORKED_STOCK else []
        return [base, self.commit, *launch, *(f"--bench={case.name}" for case in self.cases)]


def calibrate(environment: Environment, kinds: Sequence[str], runs: int | None) -> str:
    """Make the missing trials of these kinds, at most `runs` of each. Returns the table of all."""
    experiment = Experiment(environment, "calibration")
    base = experiment.base
    folder = experiment.folder
    planter = experiment.planter
    core = [case for case in environment.project.suite.cases if case.set == "core"]
    wanted = {
        trial.name: trial
        for trial in _plan(planter, core)
        if trial.kind in kinds and (runs is None or trial.number <= runs)
    }

    def run(name: str) -> dict[str, Any]:
        trial = wanted[name]
        experiment.prebuild(base.hash, trial.commit)
        # Stock asv would report the stored results of an earlier trial's cases with this one's.
        shutil.rmtree(experiment.project / layout.RESULTS, ignore_errors=True)
        variables = {"TORCHRL_REPO": "", "TORCHRL_ASV_STOCK": str(int(trial.kind in STOCK))}
        log = folder / f"{trial.name}.log"
        return trials.run(
            experiment.project, trial.arguments(base.hash), variables, trial.kind == "loaded", log
        )

    experiment.make(list(wanted), run)
    inside = sum(not case.multiprocess for case in core)
    return summary.table(experiment.records(), inside / len(range(0, inside, SAMPLE_EVERY)))


def _plan(planter: plants.Planter, core: Sequence[Case]) -> list[Trial]:
    """Kinds take turns, so that a calibration that is cut short has some of each."""
    inside = [case for case in core if not case.multiprocess]
    targeted = [case for case in core if case.name in plants.TARGETS.values()]
    comment = planter.comment()
    planted = [planter.spinning(plants.batch(n + 1)) for n in range(len(plants.SIZES))]
    hidden = [
        case for case in core if case.name in (plants.TENSOR_WORK.case, plants.IN_WORKER.case)
    ]
    series: dict[str, list[tuple[str, Any]]] = {
        "quiet": [(comment, inside)] * 5,
        "loaded": [(comment, inside)] * 5,
        "core": [(comment, core)] * 2,
        "planted": [(commit, inside) for commit in planted],
        "hidden": [(planter.hidden(), hidden)],
        "single": [(comment, [case]) for case in core[:: 2 * SAMPLE_EVERY]],
        "stock": [(comment, targeted)] * 3,
        "stock-planted": [(planted[0], targeted)],
        "stock-whole": [(comment, inside)],
        "stock-spawn": [(comment, inside[::SAMPLE_EVERY])],
        "stock-workers": [(comment, [case for case in core if case.multiprocess])],
    }
    found = [
        Trial(kind, n + 1, *row) for kind, rows in series.items() for n, row in enumerate(rows)
    ]
    return sorted(found, key=lambda trial: trial.number)
