"""TorchRL's own benchmark folder, from the wheel of the built-in history's tip, as `pytest:` cases.

| Usage | Study |
|---|---|
| own_tests.py comment [N...] | Its eager tests on a comment, in seeded batches 1 to 4 |
| own_tests.py plants | Five of them, each with 10% planted in the function that it times |

Trials are saved, so each study resumes.
"""

import random
import re
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

from torchrl_asv.builds.index import Index, Published
from torchrl_asv.builds.releases import BUILT_IN
from torchrl_asv.calibration import plants, trials
from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.engine.context import RunContext
from torchrl_asv.git.repository import Repository
from torchrl_asv.plugin.environment import one_environment
from torchrl_asv.project import config
from torchrl_asv.project.project import Project
from torchrl_asv.selection.sources import tests
from torchrl_asv.support.program import run_program

BATCHES = 4
# Tests that compile or need a GPU, by their ids.
OTHERS = re.compile(
    r"_speed\[True-(None|back)|(value_speed|transform_speed|sampling|update|kernel_benchmark)\[True"
    r"|extend_sample.*True|(cudnn|loop)-True|reduce-overhead|compile|scan"
    r"|cuda|gpu|triton|pixels.*static|pixels_64|async_training"
)
# Each of these collects 100,000 Atari frames or more in a call, in up to 48 processes a side.
STRESS = "TestRBGCollector"
OBJECTIVES = "test_objectives_benchmarks.py"
PLANTED = {
    "DQNLoss.forward": f"{OBJECTIVES}::test_dqn_speed[False-None]",
    "SACLoss.forward": f"{OBJECTIVES}::test_sac_speed[False-None]",
    "td1_return_estimate": f"{OBJECTIVES}::test_values[td1_return_estimate-False-False]",
    "EnvBase.rollout": "test_envs_benchmark.py::test_simple",
    "TensorDictReplayBuffer.sample": "test_replaybuffer_benchmark.py::test_rb_sample"
    "[TensorDictReplayBuffer-LazyTensorStorage-RandomSampler-10000]",
}


def upstream_files(experiment: Experiment) -> dict[str, str]:
    runtime, wheel = experiment.env.runtime, Published.parse("torchrl", BUILT_IN[-1])
    assert wheel
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(Index(runtime.python, runtime.logs).download(wheel, Path(folder))) as found,
    ):
        names = (n for n in found.namelist() if re.fullmatch(r"benchmarks/\w+\.py", n))
        return {name: found.read(name).decode() for name in names}


def with_tests(experiment: Experiment, parent: str) -> tuple[str, list[str]]:
    """The commit, and its test files."""
    files = upstream_files(experiment)
    edits: dict[str, Any] = {name: lambda _, text=text: text for name, text in files.items()}
    return experiment.planter.editing(edits, parent), [name for name in files if "/test_" in name]


def compared(experiment: Experiment, name: str, head: str, cases: list[str]) -> dict[str, Any]:
    arguments = [experiment.base.hash, head, *(f"--bench={case}" for case in cases)]
    log = experiment.folder / f"{name}.log"
    return trials.run(experiment.project, arguments, {"TORCHRL_REPO": ""}, False, log)


def comment(experiment: Experiment, *numbers: int) -> None:
    (head, files), names = with_tests(experiment, experiment.planter.comment()), list[str]()
    with experiment.env.project.exclusive():
        build = experiment.env.builder.build(Repository(experiment.planter.clone).commit(head))
        for file in files:
            try:
                names += [
                    c.name for c in tests.collected(RunContext(experiment.env), build, [file])
                ]
            except tests.UncollectedError as error:
                print(error)
    eager = [name for name in names if not OTHERS.search(name.partition("::")[2])]
    print(f"{len(eager)} of {len(names)} tests are eager and for a CPU")
    fitting = [name for name in eager if STRESS not in name]
    print(f"{len(eager) - len(fitting)} of them get no verdict: {STRESS} is left out for its size")
    chosen = random.Random(0).sample(fitting, len(fitting))
    numbers = numbers or tuple(range(1, BATCHES + 1))
    batches = {f"comment-{n}": chosen[n - 1 :: BATCHES] for n in numbers}
    experiment.make(list(batches), lambda name: compared(experiment, name, head, batches[name]))


def planted(experiment: Experiment) -> None:
    spinning = experiment.planter.spinning([plants.Plant(target, "", 0.1) for target in PLANTED])
    head, cases = (
        with_tests(experiment, spinning)[0],
        [f"pytest:benchmarks/{n}" for n in PLANTED.values()],
    )
    experiment.make(["plants"], lambda name: compared(experiment, name, head, cases))


def main() -> None:
    studies: dict[str, Any] = {"comment": comment, "plants": planted}
    if not sys.argv[1:] or sys.argv[1] not in studies:
        sys.exit(__doc__)
    experiment = Experiment(one_environment(Project(config.load())), "own-tests")
    studies[sys.argv[1]](experiment, *map(int, sys.argv[2:]))
    made = [record for name, record in experiment.records().items() if name.startswith(sys.argv[1])]
    rows = [row for record in made for row in record["cases"]]
    print(
        dict(Counter(row["verdict"] for row in rows)), f"in {sum(r['seconds'] for r in made):.0f} s"
    )
    for row in (row for row in rows if row["verdict"] != "same"):
        print(f"  {row['verdict']}: {row['name']} {row['ratio'] or ''} {row['reason']}")


if __name__ == "__main__":
    raise SystemExit(run_program("own_tests.py", main))
