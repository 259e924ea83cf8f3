"""What is measured of a case beside its own value. Each measure is one row of `MEASURES`."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ..worker.protocol import Condition, Measure, Profiled, Sign
from .direction import cost_ratio
from .rule import PAIRS_FOR_CHANGE, Judgement, Rule, Verdict
from .samples import Pair

__all__ = ["MEASURES", "Measure"]

KIB = 2**10
MIB = 2**20
ANY_RISE = 1.001


class Source(Enum):
    """Where a pair takes the measure's value from."""

    # It is the loop's own time.
    LOOP = auto()
    # The worker's counters, after the loop; or after one call.
    AFTER_LOOP = auto()
    AFTER_CALL = auto()
    # The times of the loop's calls, each taken alone.
    SINGLE_CALLS = auto()
    # A few further calls, in which the worker counts.
    LOOK = auto()


@dataclass(frozen=True)
class Witness:
    """A count that explains the measure, in these words."""

    sign: Sign
    words: str
    # A rise beyond this brings fresh pairs by itself. None for one that only explains.
    alarm: float | None = None


@dataclass(frozen=True)
class MeasureSpec:
    # What a report says when it is worse, with the size in place of the braces.
    phrase: str
    unit: str
    # A change must exceed `floor` times the lower value, plus `least` in the measure's unit.
    floor: float
    least: float = 0
    higher_is_better: bool = False
    source: Source = Source.AFTER_CALL
    # For its fresh pairs: how their processes differ, and the most calls, and the most seconds for
    # both sides together, that come before it is read.
    conditions: tuple[Condition, ...] = ()
    use: tuple[int, float] = (0, 0)
    # Whether its loop runs for as long as it may, since what it is about is rare.
    long_loop: bool = False
    witnesses: tuple[Witness, ...] = ()
    # None where a profile says nothing of it, and only its witnesses name the cause.
    profiled: Profiled | None = "calls"
    # It rises when the case's own time does.
    follows_time: bool = False
    # It has no noise, so two processes that agree are as good as any number.
    exact: bool = False
    # All cases of a module have the same value.
    of_module: bool = False
    # What one of it costs, where it matters only by the time that it would add to a call.
    seconds_each: float | None = None

    @property
    def offset(self) -> float:
        """Added to both sides, it turns the two parts of the floor into one ratio."""
        return self.least / (self.floor - 1)

    def shifted(self, pairs: Sequence[Pair]) -> list[Pair]:
        return [Pair(pair.base + self.offset, pair.head + self.offset) for pair in pairs]

    def worsening(self, base: float, head: float) -> float:
        """The ratio that the floor applies to. Above 1 is worse."""
        old, new = base + self.offset, head + self.offset
        if min(old, new) <= 0:  # a count that starts from nothing
            old, new = old + 1, new + 1
        return old / new if self.higher_is_better else new / old

    def slowdown(self, base: float, head: float) -> float:
        """The ratio that a trailer's limit applies to: the printed one, if there is one."""
        if min(base, head) <= 0:
            return self.worsening(base, head)
        return cost_ratio(head / base, self.higher_is_better) or 1

    def least_rise(self, base: float) -> float:
        return base * (self.floor - 1) + self.least

    def rule(self, of_run: Rule) -> Rule:
        floor = self.floor if self.exact else max(self.floor, of_run.floor)
        return dataclasses.replace(of_run, floor=floor, margin=floor**2)

    def judge(self, of_run: Rule, pairs: Sequence[Pair]) -> Judgement:
        """Its ratio is of the shifted values. `plain` gives the one for readers."""
        if self.exact and len(pairs) > 1 and len(set(pairs)) == 1:
            pairs = [pairs[0]] * PAIRS_FOR_CHANGE
        judgement = self.rule(of_run).judge(self.shifted(pairs), None)
        return judgement.of_rate() if self.higher_is_better else judgement

    def plain(self, verdict: Verdict, pairs: Sequence[Pair]) -> Judgement:
        """The verdict, with the ratio and interval of the values as they were measured."""
        found = Rule(1).judge(pairs, None)
        return Judgement(verdict, found.ratio, found.low, found.high, self.higher_is_better)


_IMPORTS = "{name} imports {rise:.0f} more modules"
_GROWS = "{name} grows by {rise:.2g} with each call"

MEASURES = {
    Measure.SETUP: MeasureSpec(
        "Setting up and the first call take {} longer",
        "seconds",
        floor=1.25,
        least=0.025,
        conditions=("full heap",),
        witnesses=(
            Witness("late imports", _IMPORTS),
            Witness("setup collections", "{name} calls gc.collect", alarm=0),
        ),
        profiled="setup",
        follows_time=True,
    ),
    Measure.IMPORT: MeasureSpec(
        "Importing TorchRL takes {} longer",
        "seconds",
        floor=1.15,
        least=0.1,
        witnesses=(Witness("imports", _IMPORTS),),
        profiled=None,
        of_module=True,
    ),
    Measure.CPU: MeasureSpec(
        "A call takes {} more CPU time",
        "seconds",
        floor=1.2,
        least=2e-6,
        source=Source.AFTER_LOOP,
        follows_time=True,
    ),
    Measure.DRIVER_CPU: MeasureSpec(
        "A call takes {} more CPU time in the main process",
        "seconds",
        floor=1.2,
        least=2e-6,
        source=Source.AFTER_LOOP,
        follows_time=True,
    ),
    Measure.MEMORY: MeasureSpec(
        "The calls keep {} more memory",
        "bytes",
        floor=1.25,
        least=8 * MIB,
        conditions=("full heap",),
        use=(2_000, 1),
        witnesses=(
            Witness("kept", "each call keeps {rise:,.0f} more bytes", alarm=4 * KIB),
            Witness("growth", _GROWS),
        ),
        profiled="bytes",
    ),
    Measure.P95: MeasureSpec(
        "The slowest twentieth of calls take {} longer",
        "seconds",
        floor=1.5,
        least=1e-4,
        source=Source.SINGLE_CALLS,
        long_loop=True,
        follows_time=True,
    ),
    Measure.PAGE_FAULTS: MeasureSpec(
        "A call touches {} more fresh pages, each of which can cost a page fault",
        "count",
        floor=1.5,
        least=512,
        source=Source.LOOK,
        use=(8, 0.2),
        seconds_each=1e-6,
    ),
    Measure.GARBAGE: MeasureSpec(
        "A call leaves {} more in cycles, which only the collector frees",
        "bytes",
        floor=1.5,
        least=16 * KIB,
        source=Source.LOOK,
        use=(8, 0.2),
        profiled="bytes",
    ),
    Measure.THREADS: MeasureSpec(
        "The whole process loses {} of torch's threads",
        "count",
        floor=ANY_RISE,
        higher_is_better=True,
        conditions=("users' threads",),
        witnesses=(Witness("thread setters", "{name} calls torch.set_num_threads"),),
        profiled=None,
        exact=True,
    ),
    Measure.GRAPH_BREAKS: MeasureSpec(
        "Graph breaks under torch.compile rise by {}",
        "count",
        floor=ANY_RISE,
        conditions=("no compiler",),
        use=(3, 60),
        witnesses=(Witness("graph breaks", "{name}"),),
        profiled=None,
        exact=True,
    ),
    Measure.RECOMPILES: MeasureSpec(
        "Recompiles under torch.compile rise by {}",
        "count",
        floor=ANY_RISE,
        conditions=("no compiler",),
        use=(3, 60),
        witnesses=(Witness("recompiles", "{name} is compiled again"),),
        profiled=None,
        exact=True,
    ),
    Measure.FULL_HEAP: MeasureSpec(
        "With a user's whole heap to collect, a call takes {} longer",
        "seconds",
        floor=1.05,
        source=Source.LOOP,
        conditions=("full heap",),
        long_loop=True,
        witnesses=(
            Witness("collections", "{name} calls gc.collect, {rise:.2g} times for a call", alarm=0),
        ),
    ),
    Measure.AGED: MeasureSpec(
        "After long use, a call takes {} longer",
        "seconds",
        floor=1.05,
        source=Source.LOOP,
        use=(60_000, 8),
        witnesses=(Witness("growth", _GROWS, alarm=0.1),),
    ),
    Measure.LARGE: MeasureSpec(
        "With a large input, a call takes {} longer",
        "seconds",
        floor=1.25,
        source=Source.LOOP,
        follows_time=True,
    ),
    Measure.TEARDOWN: MeasureSpec(
        "Closing takes {} longer", "seconds", floor=1.25, least=0.05, profiled=None
    ),
    Measure.HANDLES: MeasureSpec(
        "{} more descriptors, threads, processes or blocks of shared memory stay open",
        "count",
        floor=1.02,
        least=0.5,
        conditions=("leftovers followed",),
        use=(20, 0.3),
        witnesses=(Witness("handles", "{rise:.0f} more {name}"),),
        profiled=None,
        exact=True,
    ),
    Measure.KEPT: MeasureSpec(
        "{} more memory stays after the case's objects are gone",
        "bytes",
        floor=1.25,
        least=8 * KIB,
        conditions=("leftovers followed",),
        use=(3, 0.3),
        witnesses=(
            Witness("holders", "{name} holds {rise:.0f} more", alarm=0),
            Witness("survivors", "{rise:.0f} more {name} stay alive"),
        ),
        profiled=None,
    ),
}
# One call of a `peakmem_` benchmark is the same work in every process, so less is a finding.
PEAKMEM = dataclasses.replace(MEASURES[Measure.MEMORY], least=256 * KIB)
# For a call of a function in a test: where the suite times that function, and elsewhere.
IN_TIMED_FUNCTION = MeasureSpec("", "seconds", floor=1.25, least=20e-6)
IN_OTHER_FUNCTION = dataclasses.replace(IN_TIMED_FUNCTION, least=MEASURES[Measure.SETUP].least)
