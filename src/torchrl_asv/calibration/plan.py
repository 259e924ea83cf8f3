"""The trials of a calibration. Each is saved as it ends, so an interrupted calibration resumes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import config, layout
from ..builds.cache import digest
from ..builds.repository import Repository
from ..console import say
from ..errors import Error
from ..plugin.environment import one_environment
from ..plugin.session import Session
from ..suite.cases import Case
from . import plants, summary, trials

OURS = ("quiet", "loaded", "core", "planted", "hidden", "single")
STOCK = ("stock", "stock-planted", "stock-spawn")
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
        launch = ["--launch-method=forkserver"] if self.kind in ("stock", "stock-planted") else []
        return [base, self.commit, *launch, *(f"--bench={case.name}" for case in self.cases)]


def calibrate(session: Session, kinds: Sequence[str], runs: int | None) -> str:
    """Make the missing trials of these kinds, at most `runs` of each. Returns the table of all."""
    if session.settings.device != "cpu" or session.settings.stock:
        raise Error(
            "Calibration sets its own mode. Unset TORCHRL_ASV_DEVICE and TORCHRL_ASV_STOCK."
        )
    base = session.repository.commit(session.conf.branches[0] or "main")
    env = one_environment(session.conf, None)
    versions = [benchmark["version"] for benchmark in session.suite.benchmarks]
    folder = layout.state_folder(f"calibration/{digest(base.hash, env.name, versions)[:8]}")
    say(f"Calibrating on {base.label}. Trials are kept in {folder}; delete it to start again.")
    planter = plants.Planter(session.repository.path, base.hash, folder / "repository")
    planned = _plan(planter, [case for case in session.suite.cases if case.set == "core"])
    missing = [
        trial
        for trial in planned
        if trial.kind in kinds
        and (runs is None or trial.number <= runs)
        and not (folder / f"{trial.name}.json").exists()
    ]
    project = _project(session, folder / "project", planter.clone)
    for done, trial in enumerate(missing):
        say(f"Trial {done + 1} of {len(missing)}: {trial.name}")
        with session.exclusive():  # so that the trial's time is that of cached Builds
            clone = Repository(planter.clone)
            env.builder.pair(clone.commit(base.hash), clone.commit(trial.commit))
        variables = {"TORCHRL_REPO": "", "TORCHRL_ASV_STOCK": str(int(trial.kind in STOCK))}
        log = folder / f"{trial.name}.log"
        record = trials.run(
            project, trial.arguments(base.hash), variables, trial.kind == "loaded", log
        )
        (folder / "draft").write_text(json.dumps(record))
        (folder / "draft").replace(folder / f"{trial.name}.json")
    return summary.table(
        {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}
    )


def _plan(planter: plants.Planter, core: Sequence[Case]) -> list[Trial]:
    """Kinds take turns, so that a calibration that is cut short has some of each."""
    inside = [case for case in core if not case.multiprocess]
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
        "stock": [(comment, inside)] * 3,
        "stock-planted": [(planted[0], inside)],
        "stock-spawn": [(comment, core[::SAMPLE_EVERY])],
    }
    found = [
        Trial(kind, n + 1, *row) for kind, rows in series.items() for n, row in enumerate(rows)
    ]
    return sorted(found, key=lambda trial: trial.number)


def _project(session: Session, folder: Path, repository: Path) -> Path:
    """The user's config and caches, with results and reports kept apart from theirs."""
    (folder / layout.STATE).mkdir(parents=True, exist_ok=True)
    cache = folder / layout.STATE / "cache"
    cache.unlink(missing_ok=True)
    cache.symlink_to(session.cache.root)
    conf = session.conf
    contents = config.contents(str(repository), conf.benchmark_dir)
    contents |= {"env_dir": conf.env_dir, "matrix": conf.matrix, "pythons": conf.pythons}
    (folder / config.NAME).write_text(json.dumps(contents))
    return folder
