"""Only evidence clears. Each case and each of its measures is open until something closes it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from .measures import Measure
from .rule import UNKNOWN_SHARE, Verdict

PASSES, FAILS, UNANSWERED = 0, 1, 2


class State(StrEnum):
    OPEN = "open"
    # Still open, after all the pairs that it may get. They show no sign of a large slowdown.
    CLOSE_CALL = "close call"
    # Closed by a measurement.
    CLEARED = "cleared"
    BETTER = "better"
    WORSE = "worse"
    BROKEN = "broken"
    # Closed by a trailer.
    ACCEPTED = "accepted"
    # Closed by a proof: it needs no timing, or a side cannot run it by its own account.
    NOT_APPLICABLE = "not applicable"


CLOSED_BY = {
    Verdict.SAME: State.CLEARED,
    Verdict.FASTER: State.BETTER,
    Verdict.SLOWER: State.WORSE,
    Verdict.BROKEN: State.BROKEN,
    Verdict.NEW: State.NOT_APPLICABLE,
    Verdict.SKIPPED: State.NOT_APPLICABLE,
}


@dataclass(frozen=True)
class Finding:
    state: State = State.OPEN
    # The report's word for it.
    verdict: Verdict = Verdict.UNDECIDED
    # None for a case's own value.
    measure: Measure | None = None
    # The edits that it speaks for, each with how: it was brought in by one, or it runs one.
    edits: Collection[tuple[str, str]] = ()


def exit_status(findings: Sequence[Finding]) -> int:
    states = {finding.state for finding in findings}
    if states & {State.WORSE, State.BROKEN}:
        return FAILS
    if State.OPEN in states or too_many_close_calls(findings) or unanswered_edits(findings):
        return UNANSWERED
    return PASSES


def too_many_close_calls(findings: Iterable[Finding]) -> bool:
    timed = [f.state for f in findings if not f.measure and f.state != State.NOT_APPLICABLE]
    return timed.count(State.CLOSE_CALL) > UNKNOWN_SHARE * len(timed)


def unanswered_edits(findings: Iterable[Finding]) -> set[str]:
    """Each edit needs an answer of its own, whatever the other cases show."""
    by_edit = defaultdict(list)
    for finding in findings:
        for edit in finding.edits:
            by_edit[edit].append(finding)
    return {name for (_, name), its_own in by_edit.items() if too_many_close_calls(its_own)}
