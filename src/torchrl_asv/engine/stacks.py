"""From py-spy's recording to a profile: only the case's calls, with waits and operations named."""

import functools
import linecache
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import msgspec

from ..stats.profiles import Frame, Lane, Place, Profile, Sample
from .spy import NoSamplesError, Recording

# The frames of the worker under which a case's own code runs, and the one that times no import.
CALLS = {("profiling.py", "sampled"), ("script_main.py", "Runner.run")}
UNTIMED = ("script_main.py", "Runner._import")
STARTS = {("process.py", "BaseProcess.run"), ("process.py", "BaseProcess._bootstrap")}
STARTS |= {("threading.py", "Thread.run"), ("threading.py", "Thread._bootstrap_inner")}
THREAD = re.compile(r'Process (\d+) Thread (\w+) "(.*)"')
# The folders that hold packages: the environment's, the suite's and a commit's own files.
ROOT = re.compile(r".*/(site-packages|lib/python3\.\d+|path|tree)/")
SYSTEM_CODE = re.compile(r"^(libc\b|libpthread|libpython|python|_multiprocessing|_queue)|\.[chS]$")
WAIT = re.compile(r"poll|select|sleep|wait|accept|recv|acquire|(^|_)read$|_multiprocessing|_queue")
# A lock's own functions have no names in a stripped Python.
LOCKING_FILES = ("threading.py", "queue.py", "multiprocessing/synchronize.py")
OPERATION = re.compile(r"at::_ops::(\w+)::(?:call|redispatch)|torch::autograd::generated::(\w+)::")
FEWEST_TICKS = 10


class _Frame(msgspec.Struct, frozen=True):
    name: str
    file: str | None = None
    line: int | None = None

    @property
    def place(self) -> tuple[str, str]:
        return PurePath(self.file or "").name, self.name

    @property
    def text(self) -> str:
        return linecache.getline(self.file or "", self.line or 0).strip()

    @property
    def is_python(self) -> bool:
        return (self.file or "").endswith((".py", ">"))


class _Shared(msgspec.Struct):
    frames: list[_Frame]


class _Thread(msgspec.Struct):
    name: str
    samples: list[tuple[int, ...]]


class _File(msgspec.Struct):
    shared: _Shared
    profiles: list[_Thread]


@dataclass
class _Track:
    pid: int
    thread: int
    name: str
    # By tick of the whole recording.
    samples: dict[int, Sample]
    # The ticks in which it is within the case's calls.
    calling: list[int]


def profile_of(recording: Recording, folders: Sequence[Path], seconds: float) -> Profile:
    """`folders` are the Build's. One call takes `seconds` without a profiler."""
    tracks = _tracks(recording, folders)
    # A process that a call forks has the call's frames too.
    main = next((track for track in tracks if track.calling), None)
    if not main or len(main.calling) < FEWEST_TICKS or tracks[0].pid != recording.pid:
        raise NoSamplesError("The case ends too soon for py-spy to sample it.")
    lanes = [Lane("main", "main", [main.samples[tick] for tick in main.calling])]
    workers: dict[int, str] = {}
    for track in tracks:
        samples = [track.samples.get(tick) for tick in main.calling]
        takes_part = any(each.owner or not each.waiting for each in samples if each)
        watches_a_script = track.pid == recording.pid != main.pid
        if track is main or watches_a_script or not takes_part:
            continue
        place: Place = "thread" if track.pid == main.pid else "worker"
        name = "main"
        if place == "worker":
            name = workers.setdefault(track.pid, f"worker {len(workers) + 1}")
        if track.thread != track.pid:
            name += f", thread {sum(lane.name.startswith(f'{name},') for lane in lanes) + 1}"
            name += f" ({track.name})" if track.name else ""
        lanes.append(Lane(name, place, samples))
    return Profile(lanes, seconds)


def _tracks(recording: Recording, folders: Sequence[Path]) -> list[_Track]:
    """Older processes first. A thread's samples are counted back from when it was last seen."""
    file = msgspec.json.decode(recording.file.read_bytes(), type=_File)
    ticks = max((len(thread.samples) for thread in file.profiles), default=0)

    @functools.cache
    def read(stack: tuple[int, ...]) -> tuple[Sample, bool]:
        return _sample([file.shared.frames[index] for index in stack], folders)

    tracks = []
    for thread in file.profiles:
        if not (found := THREAD.fullmatch(thread.name)):
            continue
        track = _Track(int(found[1]), int(found[2], 0), found[3], {}, [])
        first = max(0, round(recording.end_of(track.thread) * ticks) - len(thread.samples))
        for tick, stack in enumerate(thread.samples, first):
            track.samples[tick], calling = read(stack)
            if calling:
                track.calling.append(tick)
        tracks.append(track)
    return sorted(tracks, key=lambda track: (track.pid != recording.pid, track.pid, track.thread))


def _sample(frames: Sequence[_Frame], folders: Sequence[Path]) -> tuple[Sample, bool]:
    """Also returns whether it is within the case's calls."""
    python = [frame for frame in frames if frame.is_python]
    if not python:
        return Sample((), waiting=True), False
    places = [frame.place for frame in python]
    start = max((n + 1 for n, place in enumerate(places) if place in CALLS | STARTS), default=0)
    stack = tuple(
        Frame(frame.name, _relative(frame.file or "", folders), frame.line or 0, frame.text)
        for frame in python[start:]
    )
    innermost = python[-1]
    native = frames[max(n for n, frame in enumerate(frames) if frame.is_python) + 1 :]
    waiting = _waits(innermost, native)
    sample = Sample(stack, "" if waiting else _operation(native), waiting)
    return sample, not CALLS.isdisjoint(places) and UNTIMED not in places


def _relative(file: str, folders: Sequence[Path]) -> str:
    for folder in folders:
        if file.startswith(f"{folder}/"):
            return file.removeprefix(f"{folder}/")
    return ROOT.sub("", file) if ROOT.match(file) else PurePath(file).name


def _waits(innermost: _Frame, native: Sequence[_Frame]) -> bool:
    """Whether it is in the system's code, in a function that blocks."""
    names = []
    for frame in reversed(native):
        library, name = frame.place
        if not SYSTEM_CODE.search(library):
            break
        names += [library, name]
    locks = names and (innermost.file or "").endswith(LOCKING_FILES)
    return bool(locks) or any(map(WAIT.search, names))


def _operation(native: Sequence[_Frame]) -> str:
    """The outermost tensor operation. Some kernels hide their callers, and go by their own name."""
    for frame in native:
        if found := OPERATION.match(frame.name):
            return f"aten::{found[1]}" if found[1] else found[2]
    for frame in reversed(native):
        library, name = frame.place
        if not SYSTEM_CODE.search(library):
            unnamed = name.startswith("0x") or "libtorch_python" in library
            return library if unnamed else f"{re.split('[<(]', name)[0] or name[:80]} ({library})"
    return ""
