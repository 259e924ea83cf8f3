"""The memory of a call itself, and what many calls leave behind. On CUDA, peaks are the GPU's."""

from collections.abc import Callable

from torchrl import data

from .. import losses, values
from ..support import buffers, collecting, device, idle_envs, meters
from ..support.about import ANY_DEVICE, About
from ..support.base import Extended, extended
from . import training

FILL_ROWS = 1000
FILL_BATCHES = 4
FRAMES = 100
LEAK_FRAMES = 4
LEAK_WINDOW = 25


class Memory(Extended):
    unit = "bytes"

    def about(self, *_: str) -> About:
        return extended(devices=ANY_DEVICE)


class Fill(Memory):
    """The peak while four batches of 3 MB fill a new buffer, which a copy of one raises."""

    params = (list(buffers.STORAGES),)
    param_names = ("storage",)

    def about(self, *_: str) -> About:
        return extended()

    def setup(self, storage: str) -> None:
        device.start_on_cpu()
        self.rows = buffers.rows(FILL_ROWS)
        self.fill(storage)  # a first use also allocates for imports and caches

    def fill(self, storage: str) -> data.ReplayBuffer:
        store = buffers.storage(storage, FILL_BATCHES * FILL_ROWS, self.cleanup)
        buffer = buffers.empty(store, "random")
        for _ in range(FILL_BATCHES):
            buffer.extend(self.rows)
        return buffer

    def track_peak(self, storage: str) -> int:
        return meters.peak(lambda: self.fill(storage))


class Collect(Memory):
    """The peak while 100 stacks of frames are gathered, which limits the size of a batch."""

    params = (["rollout", "collector"],)
    param_names = ("through",)

    def setup(self, through: str) -> None:
        env = idle_envs.Frames(device.start())
        self.gather: Callable[[], object] = {
            "rollout": lambda: lambda: env.rollout(FRAMES),
            "collector": lambda: iter(collecting.single(env, FRAMES, self.cleanup)).__next__,
        }[through]()
        self.gather()

    def track_peak(self, *_: str) -> int:
        return meters.peak(self.gather)


class Estimate(Memory):
    """The peak of a vectorized estimator on 300 trajectories of 500 steps: its speed's price."""

    params = (["vec_gae", "vec_td1", "vec_td_lambda"],)
    param_names = ("estimator",)

    def setup(self, estimator: str) -> None:
        self.timed = values.Estimator()
        self.timed.setup(estimator)

    def track_peak(self, *_: str) -> int:
        return meters.peak(self.timed.time_estimate)


class Backward(Memory):
    """The peak of a core loss's forward and backward pass, which a graph kept too long raises."""

    params = (["dqn", "sac", "ppo"],)
    param_names = ("loss",)

    def setup(self, loss: str) -> None:
        self.timed = {"dqn": losses.DQN(), "sac": losses.SAC(), "ppo": losses.PPO()}[loss]
        self.timed.setup("eager", "backward")
        for weight in self.timed.weights:
            weight.grad = None

    def track_peak(self, *_: str) -> int:
        return meters.peak(self.timed.time_loss)


class Leak(Memory):
    """The bytes that each of 75 small batches leaves behind, in whole kB. Any amount is a leak."""

    params = (["collect", "store", "train"],)
    param_names = ("loop",)

    def setup(self, loop: str) -> None:
        self.turn = {"collect": self.collect, "store": self.store, "train": self.train}[loop]()
        for _ in range(collecting.BUFFER_BATCHES):
            self.turn()

    def collect(self) -> Callable[[], object]:
        env = idle_envs.Frames(device.start())
        return iter(collecting.single(env, LEAK_FRAMES, self.cleanup)).__next__

    def store(self) -> Callable[[], object]:
        buffer, rows = collecting.buffer_for(FRAMES, device.start()), buffers.rows(FRAMES)
        return lambda: (buffer.extend(rows), buffer.sample(FRAMES))

    def train(self) -> Callable[[], object]:
        return training.Learner("dqn", LEAK_FRAMES, 1, self.cleanup).step

    def track_growth(self, *_: str) -> int:
        return meters.growth(self.turn, LEAK_WINDOW)
