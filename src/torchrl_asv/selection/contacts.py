"""What a case's trace on both sides shows of how it meets a change."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from ..changes.statements import Statements
from ..engine.outcomes import SkippedError
from ..engine.tracing import CaseTrace, Lap, Phase, Side
from ..worker.probes import WHOLE

# As shares of a call: what changed conditions may take, by how much the changed statements may
# grow, and by how much the whole call may, before the case needs pairs of its own.
NEGLIGIBLE, RISE_IN_CHANGE, RISE_IN_CALL = 0.01, 0.02, 0.04
# Outside the calls: by how much the changed statements may grow, as a share of all that
# phase and in seconds.
RISE_ONCE, SECONDS_ONCE = 0.1, 0.01
# A statement that takes this much more each time would matter to a case that runs it often.
SECONDS_EACH = 2e-4
# What a timed probe adds to a call, where other code has run since the last.
PROBE_SECONDS = 3e-6
# With so many laps, their ends are left out. With fewer than those, a call's time is chance.
LAPS_FOR_TRIMMING, LAPS_FOR_CALL = 8, 4
# By how much two counts of one statement may differ by chance, beside threads or workers.
CHANCE_IN_COUNTS = 0.05
CALLS = (Phase.FIRST_CALL, Phase.CALLS)
TIMED = (*CALLS, Phase.TEARDOWN)
OWN = (Phase.SETUP, *TIMED)
ONCE = ((Phase.SETUP, Phase.FIRST_CALL), (Phase.TEARDOWN,))
NOT_EXECUTED = "it executes no changed statement"
ONLY_CONDITIONS = "it executes only changed conditions, which cost nothing and decide as before"


class Sign(Enum):
    IN_CALLS = auto()
    OTHER_WORK = auto()
    SLOWER = auto()
    BREAKS = auto()


@dataclass
class Contact:
    # The changed statements that it executes on either side, by probe.
    executed: frozenset[int] = frozenset()
    # Those that only the imports before it execute. Another case may yet call them.
    imported: frozenset[int] = frozenset()
    # The edits that it meets in ways which statements do not show, as by reading a constant.
    reached: frozenset[str] = frozenset()
    # The edits that it runs in its calls, and those that it runs only outside them.
    runs: list[str] = field(default_factory=list)
    sets_up: list[str] = field(default_factory=list)
    # By edit: the share of a call that is spent in its changed statements.
    shares: dict[str, float] = field(default_factory=dict)
    # Why it needs no timing, if that is so.
    cleared: str = ""
    # Whether head spends more in the changed statements; and whether anything else may differ.
    costs_more: bool = False
    differs: bool = False
    has_workers: bool = False
    # The statements that take longer on head, and that it runs too seldom to show that. The map has
    # no shares of what workers run, so it may have passed over a case that would.
    diluted: frozenset[int] = frozenset()
    # What its trace shows of an edit or a probe. Of the cases that show the same, one is timed.
    signs: set[tuple[int | str, Sign]] = field(default_factory=set)

    @property
    def edits(self) -> list[str]:
        return [*self.runs, *self.sets_up]

    @property
    def largest_share(self) -> float:
        return max(self.shares.values(), default=0)

    @property
    def marks(self) -> frozenset[int | str]:
        """All that it meets. Other cases can stand for it only if they meet that too."""
        return self.executed | self.imported | self.reached


def entered_by(side: Side, statements: Statements, phases: Iterable[Phase]) -> set[str]:
    """The changed functions that it runs, whether or not it executes what has changed."""
    return {statements.functions[probe] for phase in phases for probe in _entries(side, phase)}


def executed_by(side: Side, statements: Statements, phases: Iterable[Phase] = Phase) -> set[int]:
    met = {probe for phase in phases for probe in _entries(side, phase)}
    return met & statements.changed.keys()


def contact_of(
    trace: CaseTrace, statements: Statements, reached: Mapping[str, bool], near_new: bool
) -> Contact:
    """`reached` says of each edit that it meets otherwise whether it does so in its calls.

    `near_new` says that it uses a class which has gained or lost a method.
    """
    base, head = trace.sides
    if all(isinstance(side.problem, SkippedError) for side in trace.sides):
        return Contact(cleared=f"each side skips: {head.problem}")
    executed = executed_by(base, statements) | executed_by(head, statements)
    busy = entered_by(base, statements, TIMED) | entered_by(head, statements, TIMED)
    if trace.case.compiles:  # it is traced without the compiler
        asking = map(statements.edit_of, busy & statements.ask_compiler)
        reached = {**reached, **dict.fromkeys(asking, True)}
    own = frozenset(executed_by(base, statements, OWN) | executed_by(head, statements, OWN))
    found = Contact(own, frozenset(executed - own), frozenset(reached))
    found.has_workers = trace.concurrent
    in_calls = defaultdict[str, bool](bool)
    for function in (statements.functions[probe] for probe in executed):
        in_calls[statements.edit_of(function)] |= function in busy
    for name, is_in_calls in sorted((in_calls | dict(reached)).items()):
        (found.runs if is_in_calls or in_calls.get(name) else found.sets_up).append(name)
    if head.problem or (base.problem and not isinstance(base.problem, SkippedError)):
        found.differs = True
        if not base.problem:
            found.signs = {(edit, Sign.BREAKS) for edit in found.edits or [""]}
    elif base.problem:  # it is new
        found.differs = bool(found.marks)
    else:
        _compare(found, trace, statements, near_new)
    if not (found.marks or found.differs):
        found.cleared = NOT_EXECUTED
    return found


def _compare(found: Contact, trace: CaseTrace, statements: Statements, near_new: bool) -> None:
    base, head = trace.sides
    same_work = _work(base, trace, statements) == _work(head, trace, statements)
    same_work &= not trace.concurrent or _decide_alike(base, head, statements)
    if not found.marks:
        found.differs = near_new and not (same_work or trace.concurrent)
        return
    shares = _shares(trace, statements)
    found.shares = shares if trace.loops else {}
    found.costs_more = _costs_more_once(base, head) or (trace.loops and _costs_more(base, head))
    if trace.concurrent and not found.costs_more:
        found.diluted = _dearer(base, head, statements)
    unknown = base.within_change or head.within_change or found.reached
    slower = trace.loops and _is_slower(base, head)
    found.differs = bool(unknown) or not same_work or slower
    if found.costs_more or (slower and not trace.case.erratic):
        found.signs |= {(edit, Sign.SLOWER) for edit in found.edits}
    if not (trace.concurrent or trace.case.erratic):  # chance has no part in these
        in_calls = executed_by(base, statements, CALLS) | executed_by(head, statements, CALLS)
        found.signs |= {(probe, Sign.IN_CALLS) for probe in in_calls}
        found.signs |= {(edit, Sign.OTHER_WORK) for edit in found.edits if not same_work}
    decides = all(
        statements.changed[probe].only_decides for probe in found.executed | found.imported
    )
    same_path = _path(base, Phase, trace, statements) == _path(head, Phase, trace, statements)
    cheap = sum(shares.values()) <= NEGLIGIBLE
    if decides and same_path and cheap and not (found.costs_more or found.differs):
        found.cleared, found.runs, found.sets_up = ONLY_CONDITIONS, [], []
    found.differs |= not trace.loops


def _entries(side: Side, phase: Phase) -> Mapping[int, float]:
    return side.phases[phase].entries if phase in side.phases else {}


def _path(side: Side, phases: Iterable[Phase], trace: CaseTrace, statements: Statements) -> object:
    """The unchanged statements that it runs; and how often, unless chance has a part in that."""
    counts = {p: n for p, n in _counts(side, phases).items() if p not in statements.changed}
    return set(counts) if trace.concurrent else counts


def _counts(side: Side, phases: Iterable[Phase]) -> Counter[int]:
    counts = Counter[int]()
    for phase in phases:
        counts.update({probe: round(n) for probe, n in _entries(side, phase).items()})
    return counts


def _decide_alike(base: Side, head: Side, statements: Statements) -> bool:
    """Whether each rewritten condition holds always on both sides, or about as often."""
    old, new = _counts(base, Phase), _counts(head, Phase)
    return all(
        (old[guarded] == old[before] and new[guarded] == new[after])
        or math.isclose(old[guarded], new[guarded], rel_tol=CHANCE_IN_COUNTS)
        for guarded, (before, after) in statements.rewritten.items()
    )


def _work(side: Side, trace: CaseTrace, statements: Statements) -> object:
    """What its calls do outside the changed statements. Workers keep to no phase."""
    if trace.concurrent:
        return _path(side, Phase, trace, statements)
    return side.work, _path(side, CALLS, trace, statements)


def _shares(trace: CaseTrace, statements: Statements) -> dict[str, float]:
    """Those of the side that has more. A statement within another counts as that one."""
    shares: dict[str, float] = defaultdict(float)
    for side in trace.sides:
        call = _typical([lap.seconds for lap in side.laps]) or math.inf
        whole = _typical([_in_change(lap) for lap in side.laps])
        for function, probes in statements.by_function.items():
            own = _typical([_in_change(lap, probes) for lap in side.laps])
            if share := min(own, whole) / call:
                edit = statements.edit_of(function)
                shares[edit] = max(shares[edit], share)
    return shares


def _costs_more(base: Side, head: Side) -> bool:
    call = _typical([lap.seconds for lap in base.laps])
    pairs = zip(base.laps, head.laps, strict=True)
    return (
        _typical([_in_change(new) - _in_change(old) for old, new in pairs]) > RISE_IN_CHANGE * call
    )


def _costs_more_once(base: Side, head: Side) -> bool:
    for phases in ONCE:
        old, new = (
            sum(side.phases[p].seconds.get(WHOLE, 0) for p in phases) for side in (base, head)
        )
        whole = sum(base.phase_seconds[phase] for phase in phases)
        if new - old > RISE_ONCE * whole + SECONDS_ONCE:
            return True
    return False


def _dearer(base: Side, head: Side, statements: Statements) -> frozenset[int]:
    """Head's executed statements of each function whose changed ones take plainly longer."""
    found: set[int] = set()
    runs = _counts(head, OWN)
    for probes in statements.by_function.values():
        old, new = (
            sum(counts.seconds.get(probe, 0) for counts in side.phases.values() for probe in probes)
            for side in (base, head)
        )
        if new - old > old + SECONDS_EACH * max(runs[probe] for probe in probes):
            found.update(probe for probe in probes if runs[probe])
    return frozenset(found)


def _is_slower(base: Side, head: Side) -> bool:
    """Whether the whole call plainly is: a cheap statement can have a costly effect far away."""
    if len(base.laps) < LAPS_FOR_CALL:
        return False
    rises = []
    for old, new in zip(base.laps, head.laps, strict=True):
        probes = max(0, _timed_probes(new) - _timed_probes(old))
        rises.append((new.seconds - PROBE_SECONDS * probes) / (old.seconds or math.inf) - 1)
    error = statistics.stdev(rises) / math.sqrt(len(rises))
    return statistics.fmean(rises) - 2 * error > RISE_IN_CALL


def _timed_probes(lap: Lap) -> float:
    return sum(lap.counts.entries.get(probe, 0) for probe in lap.counts.seconds)


def _in_change(lap: Lap, probes: Collection[int] = (WHOLE,)) -> float:
    return sum(seconds for probe, seconds in lap.counts.seconds.items() if probe in probes)


def _typical(values: Sequence[float]) -> float:
    """A mean, so that a rare statement counts; without the two ends, where stalls are."""
    kept = sorted(values)[1:-1] if len(values) >= LAPS_FOR_TRIMMING else values
    return statistics.fmean(kept)
