"""`make gpu-check`: the first run on a GPU. Another call goes on with what has not passed."""

import argparse
import contextlib
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpu.plants import COMPARISONS
from gpu.results import Plan, Result, Results

from torchrl_asv.calibration import trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config, layout
from torchrl_asv.project.project import Project
from torchrl_asv.suite.cases import Case
from torchrl_asv.support.budget import Budget
from torchrl_asv.support.console import say
from torchrl_asv.support.errors import Error
from torchrl_asv.support.hashing import digest
from torchrl_asv.support.processes import cause_in
from torchrl_asv.support.program import run_program

ROOT = Path(__file__).resolve().parents[1]
# The most telling first.
PARTS = ("cases", *COMPARISONS, "compiled")
# The first part's time includes the build, and leaves a minute for `make install`.
PART_SECONDS = 410
CASE_SECONDS = {"cases": 90, "compiled": 200}
# Results count for as long as these stay the same.
SOURCES = ("src", "benchmarks", "ci/gpu", "tests/real")


def plan_of(cases: Sequence[Case], device: str) -> Plan:
    """Classes take turns, so that a part that is cut short has some of each."""
    seen, turn = Counter[str](), {}
    for case in sorted(cases, key=lambda case: "cpu" in case.devices):
        if {"cuda", device} <= {*case.devices} and not case.cuda_skip:
            turn[case] = seen[kind := f"{case.family} {case.compiles}"]
            seen[kind] += 1
    ordered = sorted(turn, key=turn.__getitem__)
    return {
        "cases": [case.name for case in ordered if not case.compiles],
        **{part: [comparison.title] for part, comparison in COMPARISONS.items()},
        "compiled": [case.name for case in ordered if case.compiles],
    }


class Check:
    def __init__(self, project: Project, out: Path) -> None:
        self._project = project
        self._out = out
        self._experiment = Experiment(one_environment(project), "gpu-trials", any_device=True)
        self._experiment.prebuild(self._experiment.base.hash, self._experiment.base.hash)
        files = sorted(path for name in SOURCES for path in (ROOT / name).rglob("*.py"))
        key = digest([path.read_text("utf-8") for path in files], project.settings.portable)
        self.results = Results(self._experiment.folder / f"results-{key}.json")
        self.plan = plan_of(project.suite.cases, project.settings.device)

    def run(self, part: str, budget: Budget) -> None:
        if not (checks := self.results.open(self.plan[part])):
            return
        with _continued(self._out / f"{part}.log") as log:
            try:
                if part in COMPARISONS:
                    self._compare(part, budget, log)
                else:
                    self._check_work(part, checks, budget, log)
            except Error as error:
                with log.open("a", encoding="utf-8") as file:
                    print(error, file=file)
                for check in self.results.open(checks):
                    self.results.keep(check, Result("FAILED", str(error)))

    def _compare(self, part: str, budget: Budget, log: Path) -> None:
        comparison, experiment = COMPARISONS[part], self._experiment
        head = comparison.commit(experiment.planter)
        arguments = [*trials.continuous(experiment.base.hash, head, comparison.cases), "-e"]
        if budget.left > 0:
            trial = trials.Trial(arguments, most_seconds=budget.left)
            record = trials.run(trial, experiment.project, log)
            device = self._project.settings.device
            self.results.keep(comparison.title, comparison.judge(record, device))

    def _check_work(self, part: str, cases: Sequence[str], budget: Budget, log: Path) -> None:
        experiment = self._experiment
        with self._project.exclusive():
            if not (packages := experiment.env.test_packages):
                raise Error("The checks of work need pytest. The message above says why it lacks.")
        variables = dict.fromkeys(("WORK_COMPILED", "WORK_EXTENDED"), "all") | {
            "WORK_REVISION": experiment.base.hash,
            "TORCHRL_REPO": str(self._project.repository.path),
            "PYTHONPATH": os.pathsep.join([str(packages), str(ROOT / "ci")]),
            "PYTHONUNBUFFERED": "1",
            "NVIDIA_TF32_OVERRIDE": "0",  # the checks compare results at full precision
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        arguments = [f"{ROOT}/tests/real/test_work.py::test_work", "--noconftest", "-q", "-s"]
        arguments += ["-rN", "--tb=short", "-pno:cacheprovider", "-pgpu.pytest_plugin"]
        arguments += [f"--results={self.results.file}", f"--case-seconds={CASE_SECONDS[part]}"]
        arguments += [f"--case={name}" for name in cases]
        if budget.left > 0:
            program = (sys.executable, "-m", "pytest")
            trial = trials.Trial(
                arguments, variables=variables, program=program, most_seconds=budget.left
            )
            record = trials.watch(trial, experiment.project, log)
            if record.status not in (0, 1) and not record.stopped:
                raise Error(f"pytest ended early: {cause_in(log.read_text(errors='replace'))}")

    def write_table(self) -> str:
        env, base = self._experiment.env, self._experiment.base
        setting = f"Python {env.python}, torch {env.runtime.version('torch')}"
        heading = f"TorchRL {base.label} on {self._project.settings.device}, with {setting}"
        text = f"{heading}\n\n{self.results.table(self.plan)}"
        (self._out / "table.md").write_text(text, "utf-8")
        return text


@contextlib.contextmanager
def _continued(log: Path) -> Iterator[Path]:
    """What an earlier call wrote stays in it."""
    earlier = log.read_bytes() if log.exists() else b""
    log.write_bytes(b"")
    try:
        yield log
    finally:
        log.write_bytes(earlier + log.read_bytes())


def _in_full(error: Error) -> str:
    """With the end of the log that it names, which may not outlast the machine."""
    named = re.search(r"The full log is (.*\.log)", str(error))
    log = Path(named[1]) if named else None
    end = log.read_text("utf-8", "replace")[-50_000:] if log and log.exists() else ""
    return f"{error}\n{end}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", metavar="PART", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--out", type=Path, default=layout.STATE / "gpu-check")
    args = parser.parse_args()
    if unknown := [part for part in args.parts if part not in PARTS]:
        raise Error(f"There is no part {unknown[0]!r}. Name some of: {' '.join(PARTS)}")
    parts, out, budget = args.parts or PARTS, args.out.absolute(), Budget(PART_SECONDS)
    out.mkdir(parents=True, exist_ok=True)
    os.environ["TORCHRL_ASV_DEVICE"] = args.device
    try:
        check = Check(Project(config.load()), out)
    except Error as error:
        (out / "table.md").write_text(f"Nothing has run. {_in_full(error)}", "utf-8")
        raise
    for part in parts:
        say(f"Part {part}, for at most {max(0, budget.left):.0f} s. Its log is {out / part}.log")
        try:
            check.run(part, budget)
        finally:
            table = check.write_table()
        budget = Budget(PART_SECONDS)
    print(f"\n{table}\nThis is {out / 'table.md'}")
    return check.results.status({part: check.plan[part] for part in parts})


if __name__ == "__main__":
    raise SystemExit(run_program("gpu-check", main))
