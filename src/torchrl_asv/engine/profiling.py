"""A case's profile, on one Build or on two. cProfile counts its calls, and py-spy samples it."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..builds.builder import Build
from ..changes.outline import outline
from ..stats.causes import Code, Explanation, Sides, Summary
from ..stats.measures import Measure
from ..stats.profiles import Profile
from ..stats.samples import Pair
from ..suite.cases import SCRIPT, Case
from ..support.clock import clock
from ..support.scratch import temporary_folder
from . import costs, single, spy, stacks
from .outcomes import BASE, HEAD
from .process import CaseProcess, Timing
from .server import Server
from .spy import NoSamplesError
from .turns import Turns

COUNTING_SECONDS, COUNTING_SECONDS_FOR_FILES = 0.3, 1
SLICE_SECONDS = 0.003
# How much of a case's time is sampled. A larger change shows in less.
LEAST_SECONDS, MOST_SECONDS, SECONDS_TIMES_CHANGE = 0.4, 2.5, 0.3
# Sampling slows a case. It stops after this many times its seconds.
MOST_SLOWING = 2
LEAD_SECONDS, REQUEST_SECONDS, WATCH_SECONDS = 0.1, 0.25, 0.05


@dataclass(frozen=True)
class Question:
    """What is asked of two profiles."""

    # 1 or -1 keeps the changes of that sign only.
    direction: int = 0
    # The verdict's values, where they are the time of what is profiled.
    times: Pair | None = None
    # Without stack samples, times come from cProfile and are of the main thread.
    sampled: bool = True
    # For each side's pstats.
    files: Sequence[Path] = ()


@dataclass
class Single:
    summary: Summary
    profile: Profile | None = None
    lack: str = ""
    output: str = ""


def of_one(server: Server, case: Case, file: Path) -> Single:
    """Its pstats go to the file. It raises if the case does not run."""
    with server.case(case, server.setup_cache(case), profiled=True) as process:
        timing = process.setup()
        seconds = single.warm_up(process, timing, LEAST_SECONDS) if timing else 0
        until = clock.now() + (COUNTING_SECONDS_FOR_FILES if timing else 0)
        process.ask("profile_calls", calls=_calls(timing, SLICE_SECONDS, seconds))
        while clock.now() < until:
            process.ask("profile_calls", calls=_calls(timing, SLICE_SECONDS, seconds))
        process.ask("save_profile", path=str(file))
        found = Single(process.ask("profile_summary", count=False))
        try:
            found.profile = _sample(process, server.build, timing, seconds, MOST_SECONDS)
        except NoSamplesError as lack:
            found.lack = str(lack)
        process.ask("teardown")
    found.output = process.output
    return found


def of_pair(
    turns: Turns, builds: Sequence[Build], case: Case, question: Question, times: Pair | None
) -> Explanation:
    """`times` are what a call takes on each side, if it is timed."""
    if in_bytes(case):
        return _by_bytes(turns, case, question)
    sides = _counted(turns, case, question, times)
    change = abs(question.times.head / question.times.base - 1) if question.times else math.inf
    # What is done once is often too short to sample.
    if not (question.sampled and case.is_a_time) or case.measure == Measure.SETUP:
        return sides.by_own_time(question.direction, change)
    length = min(max(SECONDS_TIMES_CHANGE / (change or 1), LEAST_SECONDS), MOST_SECONDS)
    length = MOST_SECONDS if question.files else length
    profiles = []
    try:
        for side, seconds in enumerate((times.base, times.head) if times else (0, 0)):
            with turns.turn(side) as process:
                profiles.append(_sample(process, builds[side], turns.timing, seconds, length))
    except NoSamplesError as lack:
        return dataclasses.replace(sides.by_own_time(question.direction, change), lack=str(lack))
    return sides.by_samples(profiles, _Sources(builds).code_of, question.direction, change)


def in_bytes(case: Case) -> bool:
    return case.benchmark["unit"] == "bytes" and case.module != SCRIPT


def _counted(turns: Turns, case: Case, question: Question, times: Pair | None) -> Sides:
    order = [BASE, HEAD]
    calls = _calls(turns.timing, SLICE_SECONDS, max(times.base, times.head) if times else 0)
    until = clock.now() + (COUNTING_SECONDS_FOR_FILES if question.files else COUNTING_SECONDS)
    if case.measure == Measure.SETUP:
        calls, until = 1, 0
    while True:
        for side in order:
            turns.ask(side, "profile_calls", calls=calls)
        order.reverse()
        if clock.now() > until or not turns.timing:
            return _summarized(turns, case, question)


def _by_bytes(turns: Turns, case: Case, question: Question) -> Explanation:
    """From the first call on, since only a rise of the peak shows."""
    for side in (BASE, HEAD):
        turns.ask(side, "profile_bytes")
    for calls in costs.batches(turns, Measure.MEMORY) if turns.timing else [1]:
        for side in (BASE, HEAD):
            turns.ask(side, "profile_calls", calls=calls)
    return _summarized(turns, case, question).by_bytes(question.direction)


def _summarized(turns: Turns, case: Case, question: Question) -> Sides:
    for side, file in enumerate(question.files):
        turns.ask(side, "save_profile", path=str(file))
    # Counting tensor operations would make compiled code compile again.
    return Sides(*(turns.ask(s, "profile_summary", count=not case.compiles) for s in (BASE, HEAD)))


def _calls(timing: Timing | None, length: float, seconds: float) -> int:
    return timing.calls_for(length, seconds) if timing and seconds else 1


def _sample(
    process: CaseProcess,
    build: Build,
    timing: Timing | None,
    seconds: float,
    length: float,
) -> Profile:
    """About `length` seconds of calls that take `seconds` each. Of an untimed case, one call."""
    try:
        return _sample_once(process, build, timing, seconds, length)
    except spy.SpyDiedError:
        return _sample_once(process, build, timing, seconds, length)


def _sample_once(
    process: CaseProcess, build: Build, timing: Timing | None, seconds: float, length: float
) -> Profile:
    calls = _calls(timing, REQUEST_SECONDS, seconds)
    requests = math.ceil(length / (calls * seconds)) if seconds else 1
    with temporary_folder() as folder:
        with spy.recording(process.pid, folder) as recording:
            if timing:  # so that py-spy meets the case's libraries before samples count
                process.time(_calls(timing, LEAD_SECONDS, seconds))
            recording.await_pace()
            until = clock.now() + MOST_SLOWING * length
            for _ in range(requests):
                _ask(process, recording, "sample_calls", calls=calls)
                if clock.now() > until:
                    break
        found = stacks.profile_of(recording, list(build.folders.values()), seconds)
    return found if seconds else dataclasses.replace(found, seconds=found.ticks / spy.RATE)


def _ask(process: CaseProcess, recording: spy.Recording, action: str, **arguments: Any) -> None:
    process.send(action, **arguments)
    while process.poll(WATCH_SECONDS) is None:
        recording.note_threads()


class _Sources:
    """Says how the code of a function differs between two Builds."""

    def __init__(self, builds: Sequence[Build]) -> None:
        self._builds = builds
        self._functions = functools.cache(self._read)

    def code_of(self, key: str) -> Code:
        file, _, function = key.rpartition(":")
        name = function.partition(".<")[0]
        old, new = (functions.get(name) for functions in self._functions(file))
        if old == new:
            return ""
        return "edited" if old and new else "new" if new else "gone"

    def _read(self, file: str) -> list[dict[str, object]]:
        paths = [build.folders[file.partition("/")[0]] / file for build in self._builds]
        old, new = (path.read_bytes() if path.exists() else b"" for path in paths)
        outlines = [outline(b"" if old == new else source, "") for source in (old, new)]
        return [{name: f.digest for name, f in each.functions.items()} for each in outlines]
