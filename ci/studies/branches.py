"""Edits in a branch of a timed function that no case takes, and one of the repository's tests does.

A scouting commit finds those branches without the search that is being judged. It marks every
branch, and then runs a sample of the tests and the cases that run those functions.
"""

import ast
import contextlib
import os
import random
import subprocess
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec

from torchrl_asv.builds import testing
from torchrl_asv.calibration import trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.trials import Trial, continuous
from torchrl_asv.changes.source import split
from torchrl_asv.git.repository import Repository
from torchrl_asv.support.console import say
from torchrl_asv.support.errors import Error
from torchrl_asv.worker import seclusion

from .edits import plain_definition
from .planted import eager_cases

# Functions that more cases time, or use, are left out to keep the study short.
# So are further branches.
MOST_CASES, MOST_USERS, MOST_BRANCHES = 6, 24, 100
FOLDERS = ("test/objectives/", "test/rb/", "test/transforms/", "test/modules/", "test/envs/")
TEST_FILES, SECONDS_FOR_FILE = 16, 20
BUSY_MILLISECOND = """\
_until = __import__("time").perf_counter() + 0.001
while __import__("time").perf_counter() < _until:
    pass"""


class Branch(msgspec.Struct, frozen=True):
    function: str
    # Where its first statement begins.
    line: int
    column: int


def slower(experiment: Experiment, number: int) -> Trial:
    return _trial(experiment, number, BUSY_MILLISECOND)


def harmless(experiment: Experiment, number: int) -> Trial:
    return _trial(experiment, number, "_unused = None")


def _trial(experiment: Experiment, number: int, code: str) -> Trial:
    # Both studies use the same branches.
    kept = experiment.folder.parents[1] / f"branches-{experiment.folder.name}.json"
    if not kept.exists():
        kept.write_bytes(msgspec.json.encode(_scout(experiment)))
    branches = msgspec.json.decode(kept.read_bytes(), type=list[Branch])
    if number >= len(branches):
        raise Error(f"Only {len(branches)} such branches were found. Ask for no more trials.")
    branch = branches[number]
    head = _planted(experiment, {branch: code})
    return Trial(continuous(experiment.base.hash, head), f"{branch.function}:{branch.line}")


def _scout(experiment: Experiment) -> list[Branch]:
    """One branch of each function, in a seeded order."""
    if not experiment.env.project.settings.repo:
        raise Error("Set TORCHRL_REPO to a clone of pytorch/rl.")
    timing, users = defaultdict(list), defaultdict(list)
    for case, footprint in eager_cases(experiment).items():
        for function in footprint.timed:
            timing[function].append(case.name)
        for function in footprint.functions:
            users[function].append(case.name)
    few = [f for f in sorted(timing) if f.startswith("torchrl/") and len(timing[f]) <= MOST_CASES]
    branches = [branch for function in few for branch in _branches_of(experiment, function)]
    with tempfile.TemporaryDirectory() as folder:
        marks = {each: Path(folder, str(place)) for place, each in enumerate(branches)}
        head = _planted(experiment, {b: f"open({str(p)!r}, 'w').close()" for b, p in marks.items()})
        _run_tests(experiment, head)
        tested = [branch for branch in branches if marks[branch].exists()]
        random.Random(0).shuffle(tested)
        say(f"The tests took {len(tested)} of {len(branches)} branches")
        tested = [b for b in tested if len(users[b.function]) <= MOST_USERS][:MOST_BRANCHES]
        for branch in tested:
            marks[branch].unlink()
        cases = sorted({name for branch in tested for name in users[branch.function]})
        run = Trial(["run", "--quick", f"{head}^!", *(f"--bench={name}" for name in cases)])
        trials.watch(run, experiment.project, experiment.folder / "scout.log")
        return list({b.function: b for b in tested if not marks[b].exists()}.values())


def _branches_of(experiment: Experiment, function: str) -> list[Branch]:
    """Those that begin on a line of their own, and do not end in an error."""
    if not (node := plain_definition(experiment.base, function)):
        return []
    conditions = [each for each in ast.walk(node) if isinstance(each, ast.If)]
    bodies = [body for each in conditions for body in (each.body, each.orelse) if body]
    firsts = [body[0] for body in bodies if not isinstance(body[-1], ast.Raise)]
    lines = experiment.base.read(split(function)[0]).split("\n")
    return [
        Branch(function, first.lineno, first.col_offset)
        for first in firsts
        if not isinstance(first, ast.If | ast.FunctionDef)
        if not lines[first.lineno - 1][: first.col_offset].strip()
    ]


def _planted(experiment: Experiment, codes: Mapping[Branch, str]) -> str:
    by_file = defaultdict(list)
    for branch in codes:
        by_file[split(branch.function)[0]].append(branch)

    def insert(branches: Sequence[Branch], text: str) -> str:
        lines = text.split("\n")
        for branch in sorted(branches, key=lambda branch: -branch.line):
            lines.insert(branch.line - 1, textwrap.indent(codes[branch], " " * branch.column))
        return "\n".join(lines)

    return experiment.planter.editing({path: partial(insert, b) for path, b in by_file.items()})


def _run_tests(experiment: Experiment, head: str) -> None:
    runtime, cache = experiment.env.runtime, experiment.env.project.cache
    with experiment.env.project.exclusive():
        build = experiment.env.builder.on_its_base(
            Repository(experiment.planter.clone).commit(head)
        )
    path = [str(testing.packages_for(runtime, cache)), str(Path(__file__).parent)]
    variables = runtime.environ() | build.variables() | {"PYTHONPATH": os.pathsep.join(path)}
    variables |= {"SECLUSION": seclusion.__file__, "OMP_NUM_THREADS": "1"}
    files = [name for name in build.commit.files if name.startswith(FOLDERS) and "/test_" in name]
    root = testing.tests_of(build.commit, cache)

    def run(file: str) -> None:
        say(f"Running some tests of {file}")
        command = [str(runtime.python), "-m", "pytest", "-p", "sampled_tests", str(root / file)]
        command += ["-p", "no:cacheprovider"]
        with (
            tempfile.TemporaryDirectory() as folder,
            (experiment.folder / f"scout-{Path(file).stem}.log").open("wb") as log,
            contextlib.suppress(subprocess.TimeoutExpired),
        ):
            environ = variables | {"TORCHINDUCTOR_CACHE_DIR": folder}
            subprocess.run(
                command, cwd=folder, env=environ, stdout=log, stderr=log, timeout=SECONDS_FOR_FILE
            )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, random.Random(0).sample(sorted(files), TEST_FILES)))
