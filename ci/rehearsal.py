"""Rehearses the workflows on real TorchRL, with a bare repository and a stand-in for GitHub.

Usage: rehearsal.py [PATTERN...], which choose the pull request's cases, or else its change does.

Every job gets a new folder, as on a hosted runner, and shares only the cached Builds. An
interrupted rehearsal resumes. It exits 1 if an expectation fails.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import github_stand_in

from torchrl_asv.calibration import plants
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.git.command import git
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.support.console import say
from torchrl_asv.support.hashing import digest
from torchrl_asv.support.program import run_program

SCRIPTS = Path(__file__).absolute().parent
PLANT = plants.Plant("DQNLoss.forward", plants.TARGETS["DQNLoss.forward"], 0.10)
HISTORY_CASES = [PLANT.case, plants.TARGETS["generalized_advantage_estimate"]]
FIRST_COMMITS, NEW_COMMITS, BACKFILL = 3, 2, 3
# The first run is killed once it has stored this many.
KEPT = 2
SHARDS, MOST_OVER_MEAN = 4, 1.3


class Rehearsal:
    def __init__(self, patterns: list[str]) -> None:
        project = Project(config.load())
        self.cases = patterns and project.choose([*patterns, PLANT.case])
        self.options = [f"--bench={pattern}" for pattern in patterns and [*patterns, PLANT.case]]
        self.experiment = Experiment(one_environment(project), f"rehearsal/{digest(patterns)[:8]}")
        self.remote = self.experiment.folder / "remote.git"
        self.reports = self.experiment.folder / "shards"
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.environ = os.environ | {"PATH": path, "TORCHRL_REPO": ""}

    def job(self, name: str, *command: str | Path, **variables: str) -> subprocess.Popen[str]:
        say(f"Job: {name}")
        folder = self.experiment.folder / name
        shutil.rmtree(folder, ignore_errors=True)
        return subprocess.Popen(
            command,
            cwd=self.experiment.new_project(folder),
            env=self.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def scheduled(self, name: str, kill_at: str | None = None) -> dict[str, Any]:
        options = ["--machine=github", f"--backfill={BACKFILL}"]
        options += [f"--bench={case}" for case in HISTORY_CASES]
        status = follow(self.job(name, "torchrl-asv", "schedule", self.remote, *options), kill_at)
        files = git(self.remote, "ls-tree", "--name-only", "results:github").split()
        return {"status": status, "files": [name for name in files if name != "machine.json"]}

    def history(self) -> dict[str, bool]:
        experiment = self.experiment
        if "killed" not in experiment.records():
            shutil.rmtree(self.remote, ignore_errors=True)
            git(experiment.folder, "init", "--quiet", "--bare", self.remote)
            experiment.planter.line(FIRST_COMMITS)
            kill_at = f"Measuring commit {KEPT + 1} of"
            experiment.keep("killed", self.scheduled("first-night", kill_at))
        experiment.planter.line(FIRST_COMMITS + NEW_COMMITS)
        if "resumed" not in experiment.records():
            experiment.keep("resumed", self.scheduled("second-night"))
        killed, resumed = (experiment.records()[name] for name in ("killed", "resumed"))
        stored = {name[:8] for name in resumed["files"]}
        due = git(experiment.planter.clone, "rev-list", "main").split()[
            : NEW_COMMITS + KEPT + BACKFILL
        ]
        pages = git(self.remote, "ls-tree", "-r", "--name-only", "gh-pages").split()
        return {
            f"The killed run left {len(killed['files'])} of {1 + BACKFILL} commits on the remote": (
                killed["status"] < 0 and len(killed["files"]) == KEPT
            ),
            f"The next run ended with {len(stored)} of the {len(due)} newest commits": (
                resumed["status"] == 0 and stored == {known[:8] for known in due}
            ),
            "The site is on gh-pages": "asv/index.html" in pages,
        }

    def pull_request(self) -> dict[str, bool]:
        """Its branch leaves main at the first commit, so main has moved on."""
        experiment = self.experiment
        head = experiment.planter.spinning([PLANT])
        experiment.prebuild(experiment.base.hash, head)
        for number in range(1, SHARDS + 1):
            if (name := f"shard-{number}") not in experiment.records():
                shard = f"{number}/{SHARDS}"
                arguments = [shard, "main", head, str(self.reports), *self.options]
                if follow(self.job(name, SCRIPTS / "shard.sh", *arguments)):
                    sys.exit(f"Shard {shard} left no report.")
                experiment.keep(name, {})
        merge = ["torchrl-asv", "merge", str(self.reports)]
        status = follow(self.job("verdict", SCRIPTS / "summarized.sh", *merge))
        path = experiment.folder / "verdict/.asv/reports/latest.json"
        with github_stand_in.serving() as github:
            github.open_pull(head)
            variables = github.variables(head, experiment.folder / "event")
            for _ in range(2):
                follow(self.job("comment", "torchrl-asv", "comment", path, **variables))
        bodies = [comment["body"] for comment in github.comments.values()]
        print("", *bodies, sep="\n")
        report = json.loads(path.read_text())
        measured = Counter(row["name"] for row in report["cases"] if row["pairs"])
        changed = [row["name"] for row in report["cases"] if row["verdict"] in ("slower", "faster")]
        unrelated = [name for name in changed if "DQN" not in name]
        seconds = [round(shard["seconds"] or 0) for shard in report["shards"]]
        longest = max(seconds) / statistics.fmean(seconds)
        balance = f"They took {seconds} s, the longest {longest:.2f}x the mean"
        due = [case.name for case in self.cases or ()]
        due = due or [row["name"] for row in report["cases"] if row["because"]]
        return {
            f"The shards measured each of {len(measured)} cases once": measured == Counter(due),
            # The few cases that a change reaches cannot be divided evenly.
            **({balance: longest <= MOST_OVER_MEAN} if self.cases else {}),
            f"Exit {status}, and changed: {changed}": status == 1 and PLANT.case in changed,
            f"Changed without calling the planted function: {unrelated}": not unrelated,
            f"Commenting twice left {len(bodies)} comment": len(bodies) == 1,
        }


def follow(process: subprocess.Popen[str], kill_at: str | None = None) -> int:
    """Show a job's output. With `kill_at`, kill it when it starts to measure after that line."""
    assert process.stdout
    doomed = False
    with process:
        for line in process.stdout:
            print(f"    {line}", end="", flush=True)
            doomed = doomed or bool(kill_at and kill_at in line)
            if doomed and "Pairing" in line:
                process.kill()
    return process.returncode


def main() -> None:
    rehearsal = Rehearsal(sys.argv[1:])
    expectations = rehearsal.history() | rehearsal.pull_request()
    for text, held in expectations.items():
        print(f"{'Met' if held else 'MISSED'}: {text}")
    sys.exit(not all(expectations.values()))


if __name__ == "__main__":
    raise SystemExit(run_program("rehearsal.py", main))
