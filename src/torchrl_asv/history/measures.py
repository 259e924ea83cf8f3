"""The steps of measures. A measure has no series: fresh pairs show its step and its recovery."""

from collections.abc import Iterator, Sequence

from ..stats.measures import MEASURES
from ..stats.rule import Verdict
from .cells import Check, MeasureCheck
from .regressions import Filters, Shift
from .steps import Level
from .timelines import AFFECTED, History, Point, Revision

RECOVERED = (Verdict.SAME, Verdict.FASTER)


def shifts(history: History, filters: Filters) -> Iterator[Shift]:
    for line in history.branch_lines:
        for name, points in line.series.items():
            checks = [(point.revision, check) for point in points for check in point.measures]
            for place, (revision, check) in enumerate(checks):
                on_branch = check.since in history.branches[line.branch]
                if check.verdict != Verdict.SLOWER or not on_branch:
                    continue
                shift = Shift(
                    name,
                    line,
                    before=_level(history.revisions[check.since], check.base),
                    after=_level(revision, check.head, Check(Verdict.SLOWER, check.since)),
                    later=_recoveries(check, checks[place + 1 :]),
                    current=True,
                    higher_is_better=MEASURES[check.measure].higher_is_better,
                    measure=check.measure,
                    unit=MEASURES[check.measure].unit,
                )
                if filters.admit(name, line.branch, shift.span[0], shift.ratio):
                    yield shift


def doubts(history: History) -> Iterator[str]:
    """A note on each measure that may be worse, and that fresh pairs have not yet decided."""
    for line in history.branch_lines:
        for name, points in line.series.items():
            yield from (
                f"`{check.measure}` of {name} may be worse at {point.revision.hash[:8]}."
                " The next scheduled run measures it again."
                for point in points
                for check in point.measures
                if check.verdict == Verdict.UNDECIDED
            )


def _recoveries(step: MeasureCheck, later: Sequence[tuple[Revision, MeasureCheck]]) -> list[Level]:
    return [
        _level(revision, step.base)
        for revision, check in later
        if (check.measure, check.since) == (step.measure, step.since) and check.verdict in RECOVERED
    ]


def _level(revision: Revision, value: float, *checks: Check) -> Level:
    return Level((Point(revision, value, "ok", "", None, "", why=AFFECTED, checks=checks),), value)
