"""The trials of a calibration. Each is saved as it ends, so an interrupted calibration resumes."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from ..project import layout
from ..project.environment import Environment
from ..suite.cases import Case
from . import plants, summary, trials
from .experiment import Experiment
from .records import Record

OURS = ("quiet", "loaded", "core", "planted", "hidden", "single")
FORKED_STOCK = ("stock", "stock-planted", "stock-whole")
STOCK = (*FORKED_STOCK, "stock-spawn", "stock-workers")
SAMPLE_EVERY = 12


@dataclass(frozen=True)
class Planned:
    kind: str
    number: int
    commit: str
    cases: Sequence[Case]

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.number}"

    def trial(self, base: str) -> trials.Trial:
        arguments = trials.continuous(base, self.commit, (case.name for case in self.cases))
        if self.kind in FORKED_STOCK:
            arguments.append("--launch-method=forkserver")
        variables = {"TORCHRL_ASV_STOCK": str(int(self.kind in STOCK))}
        return trials.Trial(arguments, variables=variables, loaded=self.kind == "loaded")


def calibrate(environment: Environment, kinds: Sequence[str], runs: int | None) -> str:
    """Make the missing trials of these kinds, at most `runs` of each. Returns the table of all."""
    experiment = Experiment(environment, "calibration")
    base = experiment.base.hash
    core = [case for case in environment.project.suite.cases if case.set == "core"]
    wanted = {
        planned.name: planned
        for planned in _plan(experiment.planter, core)
        if planned.kind in kinds and (runs is None or planned.number <= runs)
    }

    def run(name: str) -> Record:
        experiment.prebuild(base, wanted[name].commit)
        # Stock asv would report the stored results of an earlier trial's cases with this one's.
        shutil.rmtree(experiment.project / layout.RESULTS, ignore_errors=True)
        return experiment.run(name, wanted[name].trial(base))

    experiment.make(wanted, run)
    inside = sum(not case.multiprocess for case in core)
    return summary.table(experiment.made(), inside / len(range(0, inside, SAMPLE_EVERY)))


def _plan(planter: plants.Planter, core: Sequence[Case]) -> list[Planned]:
    """Kinds take turns, so that a calibration that is cut short has some of each."""
    inside = [case for case in core if not case.multiprocess]
    targeted = [case for case in core if case.name in plants.TARGETS.values()]
    comment = planter.comment()
    planted = [planter.spinning(plants.batch(n + 1)) for n in range(len(plants.SIZES))]
    hidden = [
        case for case in core if case.name in (plants.TENSOR_WORK.case, plants.IN_WORKER.case)
    ]
    series: dict[str, list[tuple[str, Sequence[Case]]]] = {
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
        Planned(kind, n + 1, *row) for kind, rows in series.items() for n, row in enumerate(rows)
    ]
    return sorted(found, key=lambda planned: planned.number)
