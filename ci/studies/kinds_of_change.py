"""A change of each kind in docs/selection.md, for TorchRL 0.15.0. All but the first two cost."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from torchrl_asv.calibration.experiment import Experiment
from torchrl_asv.calibration.trials import Trial, continuous
from torchrl_asv.selection import shards

SHARDS = 100
DQN, WAIT = "torchrl/objectives/dqn.py", "torchrl/objectives/wait.txt"
DQN_CASE = "losses.DQN.time_loss('eager', 'forward')"
Edits = Mapping[str, Callable[[str], str]]


def adding(more: str) -> Callable[[str], str]:
    return lambda text: f"{text}\n{more}\n"


def replacing(old: str, new: str) -> Callable[[str], str]:
    return lambda text: text.replace(old, new, 1)


# The base of all: DQNLoss waits for as long as a constant, an attribute and a file say.
KNOBS = """
from pathlib import Path
from time import sleep
_WAIT = 0
_WAIT_OF_FILE = float(Path(__file__).with_name("wait.txt").read_text())
class _Waiting:
    wait = 0
    def pause(self):
        sleep(_WAIT + self.wait + _WAIT_OF_FILE)
class DQNLoss(_Waiting, LossModule):"""
HOOK = "td_copy = tensordict.clone(False)"
BASE: Edits = {
    DQN: lambda text: text.replace("\nclass DQNLoss(LossModule):", KNOBS).replace(
        HOOK, f"self.pause(); {HOOK}", 1
    ),
    WAIT: adding("0"),
}
SLOW = """
def _slow(original):
    def call(*args, **kwargs):
        __import__("time").sleep(0.002)
        return original(*args, **kwargs)
    return call
"""
NORM = "def _apply_transform(self, obs: torch.Tensor) -> torch.Tensor:\n"
UPDATE = "void Update(int64_t index, const T& value) {"
SEED = 'cmd == "seed":'


@dataclass(frozen=True)
class Plant:
    edits: Edits
    # To save time, only the small shard with this case is run.
    shard_of: str = ""


PLANTS = {
    "comment": Plant({DQN: adding("# A comment.")}),
    "unreached": Plant({"torchrl/envs/libs/brax.py": adding("def _unused():\n    return 1")}),
    "function": Plant(
        {
            "torchrl/envs/transforms/_normalization.py": replacing(
                NORM, f"{NORM}        obs = sum([obs] * 20) / 20\n"
            )
        }
    ),
    "new-method": Plant(
        {
            DQN: replacing(
                "    default_keys = ",
                "    def pause(self):\n        sleep(0.002)\n\n    default_keys = ",
            )
        }
    ),
    "attribute": Plant({DQN: replacing("    wait = 0\n", "    wait = 0.002\n")}),
    "constant": Plant({DQN: replacing("_WAIT = 0\n", "_WAIT = 0.002\n")}, DQN_CASE),
    "patch": Plant({DQN: adding(f"{SLOW}\nDQNLoss.forward = _slow(DQNLoss.forward)")}, DQN_CASE),
    "statement": Plant({DQN: adding("sleep(0.5)")}, "extended.startup.Import.time_import"),
    "c++": Plant(
        {
            "torchrl/csrc/segment_tree.h": replacing(
                UPDATE, f"{UPDATE} for (volatile int i = 0; i < 2000; i = i + 1) {{}}"
            )
        },
        "replay_buffers.Populate.time_extend('tensor', 'prioritized')",
    ),
    "tensordict": Plant(
        {
            "tensordict-pairing.txt": lambda _: "nightly-2026.10.13\n",
            "pyproject.toml": replacing('"tensordict', '"tensordict!=0.1,'),
        },
        DQN_CASE,
    ),
    "data-file": Plant({WAIT: replacing("0", "0.002")}, DQN_CASE),
    "worker": Plant(
        {"torchrl/envs/batched_envs.py": replacing(SEED, f"time.sleep(0.001) or {SEED}")},
        "envs.Rollout.time_rollout('parallel')",
    ),
}


def change(experiment: Experiment, number: int) -> Trial:
    name, plant = list(PLANTS.items())[number % len(PLANTS)]
    base = experiment.planter.editing(BASE)
    experiment.prebuild(base, base)
    project = experiment.env.project
    cases = project.runnable()
    parts = shards.divide_suite(cases, shards.durations(project.suite), SHARDS)
    homes = {case.name: f"{n}/{SHARDS}" for n, part in enumerate(parts, 1) for case in part}
    arguments = continuous(base, experiment.planter.editing(plant.edits, base))
    return Trial(arguments, name, variables={"TORCHRL_ASV_SHARD": homes.get(plant.shard_of, "")})
