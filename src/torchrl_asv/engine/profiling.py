"""A case's profile, on one Build or on two. cProfile counts its calls, and py-spy samples it."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..builds.builder import Build
from ..stats import ranking
from ..stats.causes import Explanation, Sides, following
from ..stats.measures import MEASURES, Measure
from ..stats.profiles import Profile
from ..stats.ranking import Cost
from ..stats.samples import Pair
from ..suite.cases import Case
from ..suite.tasks import Task
from ..support.clock import clock
from ..support.scratch import temporary_folder
from ..worker.protocol import Close, Count, Sample, Summarize, Summary, Timing
from . import costs, definitions, slices, spy, stacks
from .outcomes import BASE, HEAD
from .process import CaseProcess
from .server import Server
from .spy import NoSamplesError
from .turns import Turns

COUNTING_SECONDS, COUNTING_SECONDS_FOR_FILES = 0.3, 1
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
    costs: list[Cost]
    # Or why py-spy gave none.
    profile: Profile | None = None
    lack: str = ""


def of_one(server: Server, case: Case, file: Path) -> Single:
    """Its pstats go to the file. It raises if the case does not run."""
    with server.case(case, profiled="calls") as process:
        timing = process.setup()
        seconds = slices.warm_up(process, timing, LEAST_SECONDS) if timing else 0
        for calls in counted_slices(timing, seconds, COUNTING_SECONDS_FOR_FILES):
            process.ask(Count(calls))
        summary, profile, lack = process.ask(Summarize(str(file))), None, ""
        try:
            profile = _sample(process, server.build, timing, seconds, MOST_SECONDS)
        except NoSamplesError as error:
            lack = str(error)
        process.ask(Close())
    wrappers = definitions.wrappers(server.build, profile.keys() if profile else summary.functions)
    if profile:
        return Single(ranking.costs(profile, wrappers), profile)
    return Single(ranking.counted_costs(summary, wrappers), lack=lack)


def of_pair(
    turns: Turns, builds: Sequence[Build], task: Task, question: Question, times: Pair | None
) -> Explanation:
    """`times` are what a call takes on each side, if it is timed."""
    summaries = _counted(turns, task, question, times)
    change = abs(question.times.head / question.times.base - 1) if question.times else math.inf
    profiles, lack = list[Profile](), ""
    # What is done once is often too short to sample.
    if question.sampled and task.case.is_a_time and task.profiled not in ("bytes", "setup"):
        length = min(max(SECONDS_TIMES_CHANGE / (change or 1), LEAST_SECONDS), MOST_SECONDS)
        try:
            profiles = _sample_both(
                turns, builds, times, MOST_SECONDS if question.files else length
            )
        except NoSamplesError as error:
            lack = str(error)
    ran = [set(summary.functions) for summary in summaries]
    for keys, profile in zip(ran, profiles, strict=False):
        keys |= profile.keys()
    code = definitions.Difference(builds, *ran)
    sides = Sides(following(summaries[BASE], code.moves), summaries[HEAD], code.code_of)
    if task.profiled == "bytes":
        return sides.by_bytes(question.direction)
    if not profiles:
        return dataclasses.replace(sides.by_own_time(question.direction, change), lack=lack)
    profiles[BASE] = profiles[BASE].following(code.moves)
    found = sides.by_samples(profiles, question.direction, change)
    return dataclasses.replace(found, verdict=question.direction if question.times else 0)


def _sample_both(
    turns: Turns, builds: Sequence[Build], times: Pair | None, length: float
) -> list[Profile]:
    profiles = []
    for side, seconds in enumerate((times.base, times.head) if times else (0, 0)):
        with turns.turn(side) as process:
            profiles.append(_sample(process, builds[side], turns.timing, seconds, length))
    return profiles


def counted_slices(timing: Timing | None, per_call: float, seconds: float) -> Iterator[int]:
    """The calls of each slice under cProfile, for so many `seconds`, and at least once."""
    until = clock.now() + seconds
    yield _calls(timing, slices.SLICE_SECONDS, per_call)
    while timing and clock.now() < until:
        yield _calls(timing, slices.SLICE_SECONDS, per_call)


def _counted(turns: Turns, task: Task, question: Question, times: Pair | None) -> list[Summary]:
    batches: Iterable[int] = [1]
    if task.profiled == "bytes" and turns.timing:
        batches = costs.batches(turns, MEASURES[Measure.MEMORY])
    elif task.profiled != "setup":
        seconds = COUNTING_SECONDS_FOR_FILES if question.files else COUNTING_SECONDS
        batches = counted_slices(turns.timing, max(times.base, times.head) if times else 0, seconds)
    order = [BASE, HEAD]
    for calls in batches:
        for side in order:
            turns.ask(side, Count(calls))
        order.reverse()
    files = [str(file) for file in question.files] or ["", ""]
    # Counting tensor operations would make compiled code compile again.
    requests = [Summarize(file, with_operations=not task.case.compiles) for file in files]
    return [turns.ask(side, request) for side, request in enumerate(requests)]


def _calls(timing: Timing | None, length: float, seconds: float) -> int:
    return slices.calls_for(timing, length, seconds) if seconds else 1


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
                _ask(process, recording, Sample(calls))
                if clock.now() > until:
                    break
        try:
            found = stacks.profile_of(recording, list(build.folders.values()), seconds)
        except NoSamplesError:
            spy.require_readable(process.pid)
            raise
    return found if seconds else dataclasses.replace(found, seconds=found.ticks / spy.RATE)


def _ask(process: CaseProcess, recording: spy.Recording, request: Sample) -> None:
    process.send(request)
    while not process.poll(WATCH_SECONDS):
        recording.note_threads()
    process.reply_to(request)
