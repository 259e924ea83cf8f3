"""Where a case's time goes, by function, and which functions cost most over several cases."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ..worker.protocol import Summary
from .profiles import Frame, Place, Profile, Sample

T = TypeVar("T")


@dataclass
class Cost:
    """A function's time in one place, as shares of a call. Several threads or workers add up."""

    frame: Frame
    place: Place
    working: float = 0
    waiting: float = 0
    # With all that it calls.
    total: float = 0
    # Its own time, by its line and by the name of its caller.
    lines: dict[Frame, float] = field(default_factory=lambda: defaultdict(float))
    callers: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def costliest_line(self) -> Frame:
        return max(self.lines, key=self.lines.__getitem__, default=self.frame)

    @property
    def usual_caller(self) -> str:
        return max(self.callers, key=self.callers.__getitem__, default="")


@dataclass
class Ranked:
    # Its `working` is the mean of its shares in all areas.
    cost: Cost
    # The mean over each area's cases, the largest first. Areas in which it is 0 are left out.
    shares: dict[str, float]


def costs(profile: Profile, wrappers: Collection[str] = ()) -> list[Cost]:
    """The largest first. Other threads' waits come last, since they may just be idle.

    The time of decorators' `wrappers`, like that of other libraries, counts for their caller.
    """
    found: dict[tuple[str, Place], Cost] = {}
    share = 1 / profile.ticks
    for lane, sample in profile.samples():
        for frame in {frame.key: frame for frame in sample.stack}.values():
            found.setdefault((frame.key, lane.place), Cost(frame, lane.place)).total += share
        if not sample.stack:
            continue
        *above, owner = _accountable(sample, wrappers)
        cost = found[owner.key, lane.place]
        if sample.waiting:
            cost.waiting += share
        else:
            cost.working += share
        cost.lines[owner] += share
        if callers := [frame for frame in above if frame.key != owner.key]:
            cost.callers[callers[-1].function] += share
    own = [cost for cost in found.values() if cost.lines]
    return sorted(own, key=lambda c: (-c.working - c.waiting * (c.place == "main"), -c.waiting))


def _accountable(sample: Sample, wrappers: Collection[str]) -> list[Frame]:
    """The case's own functions, then ours. Where none of ours runs, the innermost ends it."""
    first, *rest = sample.stack
    above = itertools.takewhile(lambda frame: not frame.is_ours, rest)
    own = [first, *(frame for frame in above if frame.file == first.file)]
    if not sample.owner:
        named = [frame for frame in sample.stack if "<locals>" not in frame.function]
        return [*own, *named[-1:]]
    return [*own, *(f for f in sample.stack if f.is_ours and f.key not in wrappers)]


def counted_costs(summary: Summary, wrappers: Collection[str] = ()) -> list[Cost]:
    """From cProfile, which has no lines. The usual caller is the one that runs most often."""
    shown = {key: row for key, row in summary.functions.items() if key not in wrappers}
    found = {
        key: Cost(Frame(row.function, row.file, row.line), "main", row.seconds / summary.seconds)
        for key, row in shown.items()
        if row.seconds > 0
    }
    for key, row in shown.items():
        for callee in found.keys() & set(row.callees) - {key}:
            found[callee].callers[row.function] += row.calls
    return sorted(found.values(), key=lambda cost: -cost.working)


def ranking(areas: Mapping[str, Sequence[Sequence[Cost]]]) -> list[Ranked]:
    """The functions of TorchRL and tensordict, from the costs of each area's cases.

    Each area weighs the same, and so does each case within it.
    """
    found: dict[str, Ranked] = {}
    for area, cases in areas.items():
        for case in cases:
            for cost, share in _shares_of_work(case):
                ranked = found.setdefault(cost.frame.key, Ranked(Cost(cost.frame, "main"), {}))
                ranked.shares[area] = ranked.shares.get(area, 0) + share / len(cases)
                _add(ranked.cost.lines, cost.lines, share / len(cases))
                _add(ranked.cost.callers, cost.callers, share / len(cases))
    for ranked in found.values():
        ranked.cost.working = statistics.fmean(ranked.shares.get(area, 0) for area in areas)
        ranked.shares = dict(sorted(ranked.shares.items(), key=lambda pair: -pair[1]))
    ours = (ranked for ranked in found.values() if ranked.cost.frame.is_ours)
    return sorted(ours, key=lambda ranked: -ranked.cost.working)


def _shares_of_work(case: Sequence[Cost]) -> list[tuple[Cost, float]]:
    """Where threads or workers take part, a wait is for their work, which counts already."""
    alone = all(cost.place == "main" for cost in case)
    spent = [cost.working + cost.waiting if alone else cost.working for cost in case]
    whole = 1 if alone else sum(spent)
    return [(cost, share / whole) for cost, share in zip(case, spent, strict=True) if share]


def _add(totals: dict[T, float], parts: Mapping[T, float], weight: float) -> None:
    """The parts share the weight."""
    whole = sum(parts.values())
    for key, part in parts.items():
        totals[key] += weight * part / whole
