"""Stack samples of a case's threads and workers, and where they say that its time goes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

Place = Literal["main", "thread", "worker"]
# Other libraries' time counts for the nearest caller in one of these.
PACKAGES = ("torchrl/", "tensordict/")
# How far the time of a call, which scales a profile, may be off.
TIME_ERROR = 0.01


@dataclass(frozen=True)
class Frame:
    function: str
    # From its package's folder on.
    file: str
    line: int
    # Of that line.
    text: str = ""
    # In a profile of base: the function's key on head, if it has moved.
    moved_to: str = ""

    @property
    def key(self) -> str:
        return self.moved_to or f"{self.file}:{self.function}"

    @property
    def is_ours(self) -> bool:
        return self.file.startswith(PACKAGES)


@dataclass(frozen=True)
class Sample:
    # Python's frames, the outermost first.
    stack: tuple[Frame, ...]
    # The tensor operation or other native code that the innermost line runs.
    operation: str = ""
    waiting: bool = False

    @property
    def owner(self) -> Frame | None:
        """The innermost function of TorchRL or tensordict."""
        return next((f for f in reversed(self.stack) if f.is_ours), None)


@dataclass(frozen=True)
class Lane:
    """One thread."""

    name: str
    place: Place
    # One for each of the profile's ticks. None while the thread does not exist.
    samples: Sequence[Sample | None]


@dataclass(frozen=True)
class Profile:
    # The thread that makes the calls comes first.
    lanes: Sequence[Lane]
    # What one call takes without a profiler.
    seconds: float

    @property
    def ticks(self) -> int:
        return len(self.lanes[0].samples)

    def samples(self) -> Iterator[tuple[Lane, Sample]]:
        return ((lane, sample) for lane in self.lanes for sample in lane.samples if sample)

    def keys(self) -> set[str]:
        """Those of its functions of TorchRL and tensordict."""
        return {f.key for _, sample in self.samples() for f in sample.stack if f.is_ours}

    def following(self, moves: Mapping[str, str]) -> "Profile":
        """With head's keys for the functions that have moved."""

        def followed(sample: Sample | None) -> Sample | None:
            if not sample or not any(frame.key in moves for frame in sample.stack):
                return sample
            stack = (replace(frame, moved_to=moves.get(frame.key, "")) for frame in sample.stack)
            return replace(sample, stack=tuple(stack))

        lanes = [replace(lane, samples=list(map(followed, lane.samples))) for lane in self.lanes]
        return Profile(lanes, self.seconds)


@dataclass(frozen=True)
class Move:
    """How a function's own time differs between two profiles, in one place."""

    frame: Frame
    place: Place
    waiting: bool
    # As shares of one call on base. Where several threads or workers run it, those of each.
    share: float
    error: float


def moves(base: Profile, head: Profile) -> list[Move]:
    """The main thread's shares add up to the change of the call's time."""
    frames: dict[str, Frame] = {}
    counts = [Counter[tuple[str, Place, bool]](), Counter[tuple[str, Place, bool]]()]
    lanes = defaultdict(set)
    for profile, counted in zip((base, head), counts, strict=True):
        for lane, sample in profile.samples():
            if frame := sample.owner:
                frames[frame.key] = frame
                counted[frame.key, lane.place, sample.waiting] += 1
                lanes[frame.key, lane.place, profile is head].add(lane.name)
    found = []
    for key, place, waiting in sorted(counts[0].keys() | counts[1].keys()):
        each = max(len(lanes[key, place, side]) for side in (False, True))
        ticks = [counted[key, place, waiting] for counted in counts]
        share, error = change_of(base, head, ticks, each)
        found.append(Move(frames[key], place, waiting, share / each, error / each))
    return found


def change_of(
    base: Profile, head: Profile, ticks: Sequence[int], lanes: float
) -> tuple[float, float]:
    """From each side's samples in so many lanes: a share of base's call, and its standard error."""
    old, new = ticks
    old_weight, new_weight = 1 / base.ticks, head.seconds / base.seconds / head.ticks
    error = math.hypot(
        _error(new, lanes * head.ticks) * new_weight, _error(old, lanes * base.ticks) * old_weight
    )
    return new * new_weight - old * old_weight, error


def _error(count: int, of: float) -> float:
    """The standard error of a count of samples. It is never under one sample."""
    return math.sqrt(count * max(0, 1 - count / of) + 1 + (TIME_ERROR * count) ** 2)
