"""Commits with known slowdowns, or none, on top of a real TorchRL commit."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..git.command import git, identity
from ..support.errors import Error

SIZES = (0.10, 0.07, 0.05)
SPINNER = """

def {maker}(original):
    import functools
    import multiprocessing
    from time import perf_counter

    @functools.wraps(original)
    def planted(*args, **kwargs):
        started = perf_counter()
        result = original(*args, **kwargs)
        until = started + (perf_counter() - started) * {factor}
        while perf_counter() < until:
            pass
        return result

    return planted


{target} = {maker}({target})
"""
IN_WORKERS = "(1 + {size} * (multiprocessing.parent_process() is not None))"
TD0_TERM = "gamma * not_terminated * next_state_value"


@dataclass(frozen=True)
class Plant:
    """A function of TorchRL, and a case that times that function and next to nothing else."""

    target: str
    case: str
    size: float = 0
    # Its file, where the name alone is not enough.
    path: str = ""

    @property
    def maker(self) -> str:
        return f"_slow_{self.target.replace('.', '_')}"


LOSSES = {
    name: f"{name}Loss" for name in ("DQN", "DDPG", "SAC", "REDQ", "TD3", "CQL", "A2C", "IQL")
}
LOSSES |= {
    "REDQDeprecated": "REDQLoss_deprecated",
    "PPO": "ClipPPOLoss",
    "Reinforce": "ReinforceLoss",
}
ESTIMATORS = {
    "gae": "generalized_advantage_estimate",
    "vec_gae": "vec_generalized_advantage_estimate",
    "td1": "td1_return_estimate",
    "td_lambda": "td_lambda_return_estimate",
    "vec_td_lambda": "vec_td_lambda_return_estimate",
}
# No case spends a noticeable share in two of them. `step_mdp` is too short to plant in: the
# wrapper alone adds 4% or more to it.
TARGETS = {
    **{
        f"{loss}.forward": f"losses.{name}.time_loss('eager', 'forward')"
        for name, loss in LOSSES.items()
    },
    **{target: f"values.Estimator.time_estimate({name!r})" for name, target in ESTIMATORS.items()},
    "td0_return_estimate": "values.Estimator.time_estimate('td0')",
    "EnvBase.rollout": "envs.Rollout.time_rollout('simple')",
    "TensorDictReplayBuffer.sample": "replay_buffers.Sample.time_sample('tensor', 'random')",
    "TensorDictReplayBuffer.extend": "replay_buffers.Populate.time_extend('list', 'random')",
}
TENSOR_WORK = Plant("td0_return_estimate", "values.Estimator.time_estimate('td0')")
IN_WORKER = Plant("Collector.rollout", "collectors.Collector.time_batch('sync', 'state')", 0.15)


def batch(number: int) -> list[Plant]:
    """Every target once. Over `len(SIZES)` batches, each gets each size."""
    return [
        Plant(target, case, SIZES[(index + number) % len(SIZES)])
        for index, (target, case) in enumerate(TARGETS.items())
    ]


class Planter:
    """Makes the commits in a clone of its own."""

    def __init__(self, source: Path, base: str, clone: Path) -> None:
        self.clone = clone
        self._base = base
        if not clone.exists():
            git(clone.parent, "clone", "--quiet", "--no-checkout", source, clone)

    def comment(self) -> str:
        self._reset()
        self._append(self.clone / "torchrl/envs/utils.py", "# A comment changes nothing.\n")
        return self._commit("Add a comment")

    def spinning(self, plants: Sequence[Plant]) -> str:
        self._reset()
        for plant in plants:
            self._spin(plant, str(1 + plant.size))
        return self._commit("Plant slowdowns")

    def editing(self, edits: Mapping[str, Callable[[str], str]], parent: str = "") -> str:
        """Each file's text goes through its function."""
        git(self.clone, "checkout", "--quiet", "--force", "--detach", parent or self._base)
        for name, edit in edits.items():
            path = self.clone / name
            text = path.read_text("utf-8") if path.exists() else ""
            if edit(text) == text:
                raise Error(self._unplantable(name))
            path.parent.mkdir(exist_ok=True)
            path.write_text(edit(text), "utf-8")
            git(self.clone, "add", name)
        return self._commit("Plant an edit")

    def line(
        self, length: int, place: int = 0, plants: Sequence[Plant] = (), word: str = "Comment"
    ) -> list[str]:
        """The base, then commits that each add a comment. The one at `place` has the plants too.

        Lines with different `word`s share no Build but the base's.
        """
        self._reset()
        hashes = [self._base]
        for number in range(1, length + 1):
            self._append(self.clone / "torchrl/envs/utils.py", f"# {word} {number}.\n")
            for plant in plants if number == place else ():
                self._spin(plant, str(1 + plant.size))
            hashes.append(self._commit(f"Change {number}"))
        git(self.clone, "branch", "--force", "main", "HEAD")
        return hashes

    def in_workers(self, size: float) -> str:
        self._reset()
        self._spin(IN_WORKER, IN_WORKERS.format(size=size))
        return self._commit("Plant a slowdown in workers")

    def hidden(self) -> str:
        """Slowdowns that counting Python calls in the main process cannot see."""
        self._reset()
        self._spin(IN_WORKER, IN_WORKERS.format(size=IN_WORKER.size))
        source = self._source(TENSOR_WORK.target)
        if TD0_TERM not in source.read_text():
            raise Error(self._unplantable(TENSOR_WORK.target))
        source.write_text(source.read_text().replace(TD0_TERM, f"{TD0_TERM} * 1.0"))
        return self._commit("Plant tensor work, and a slowdown in workers")

    def _spin(self, plant: Plant, factor: str) -> None:
        code = SPINNER.format(maker=plant.maker, target=plant.target, factor=factor)
        self._append(self.clone / plant.path if plant.path else self._source(plant.target), code)

    def _source(self, target: str) -> Path:
        definition = re.compile(rf"^(class|def) {target.partition('.')[0]}\(", re.MULTILINE)
        for path in sorted(self.clone.glob("torchrl/**/*.py")):
            if definition.search(path.read_text(errors="replace")):
                return path
        raise Error(self._unplantable(target))

    def _unplantable(self, target: str) -> str:
        return (
            f"Cannot plant a slowdown in {target} of {self._base[:8]}."
            " Unset TORCHRL_REPO to calibrate on the built-in history."
        )

    def _append(self, path: Path, text: str) -> None:
        with path.open("a") as file:
            file.write(text)

    def _reset(self) -> None:
        git(self.clone, "checkout", "--quiet", "--force", "--detach", self._base)

    def _commit(self, message: str) -> str:
        date = git(self.clone, "show", "--no-patch", "--format=%cI", "HEAD")
        git(self.clone, "commit", "--no-gpg-sign", "--all", "-m", message, env=identity(date))
        return git(self.clone, "rev-parse", "HEAD")
