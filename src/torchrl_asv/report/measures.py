"""What a report says of measures. Those that have not changed stay in the JSON alone."""

from collections.abc import Iterator, Sequence

from ..stats.measures import MEASURES, Measure
from ..stats.rule import Verdict
from ..support.console import count
from . import cases, wording
from .document import CASE_TIME, Code, Prose, Text
from .model import CaseResult, ComparisonReport, MeasureResult
from .wording import amount

Found = tuple[CaseResult, Measure, MeasureResult]


def shares_of(measure: Measure | None) -> str:
    """What the shares in a profile of the measure are of."""
    of_setup = measure and MEASURES[measure].profiled == "setup"
    return "the time of `setup` and the first call" if of_setup else CASE_TIME


def each_of(rows: Sequence[CaseResult]) -> Iterator[Found]:
    for row in rows:
        for measure, result in row.measures.items():
            yield row, measure, result


def unaccepted(rows: Sequence[CaseResult]) -> list[Found]:
    return [found for found in each_of(rows) if found[2].fails]


def changed(rows: Sequence[CaseResult]) -> list[Found]:
    """Those that a report shows."""
    return [f for f in each_of(rows) if f[2].worse or f[2].better or f[2].may_be_worse]


def sizes(row: CaseResult, result: MeasureResult) -> Text:
    """What follows the case's own verdict, as in "same at 40 frames, 200x slower at 4,000"."""
    assert row.size
    large = f", {wording.change(result)} at {row.size.large:,}"
    return [f" at {row.size.usual:,} ", Prose(row.size.what), large]


def statement(row: CaseResult, measure: Measure, result: MeasureResult) -> Text:
    """What has happened to the measure, without the case's name."""
    if measure == Measure.LARGE and row.size:
        return [wording.change(row), *sizes(row, result)]
    if not result.worse:
        return [f"`{measure}` {'gets better' if result.better else 'may be worse'}"]
    phrase = MEASURES[measure].phrase
    return [phrase.format(amount(abs((result.head or 0) - (result.base or 0)), result.unit))]


def details(found: Found, rows: Sequence[CaseResult], most_suspects: int | None) -> list[Text]:
    row, measure, result = found
    lines: list[Text] = [[Prose(cause)] for cause in result.causes]
    lines += cases.causes(row, result.why, most_suspects, shares_of(measure))
    if result.worse:
        lines += cases.acceptance(row, result.accepted)
        if others := sum(m == measure and other.suspected for _, m, other in each_of(rows)):
            lines.append([f"also seen, and not confirmed, in {count(others, 'more case')}"])
    return lines


def set_up_only(report: ComparisonReport, name: str) -> Text:
    """The function, with the slowdown of it that the `setup` measure would have shown."""
    setups = [row.measures.get(Measure.SETUP) for row in report.cases if name in row.sets_up]
    bases = [found.base for found in setups if found and found.base is not None]
    if not bases or any(found and found.verdict == Verdict.SLOWER for found in setups):
        return [Code(name)]
    least = amount(MEASURES[Measure.SETUP].least_rise(min(bases)), "seconds")
    return [Code(name), f": about {least} more in `setup` would have shown"]
