"""What a report says of measures. Those that have not changed stay in the JSON alone."""

from collections.abc import Iterator, Sequence

from ..stats.measures import MEASURES, Measure
from ..stats.rule import Verdict
from ..support.console import count
from .document import CASE_TIME, Code, Item, Section, Text, edited, measurement, why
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


def sections(rows: Sequence[CaseResult]) -> tuple[Section, Section, Section]:
    """The measures that are worse, those that may be, and those that trailers accept."""
    every = list(each_of(rows))
    worse = [_item(*found, rows) for found in unaccepted(rows)]
    doubtful = [
        Item([f"`{measure}`: ", *measurement(row.name, result)], _causes(result))
        for row, measure, result in every
        if result.may_be_worse
    ]
    accepted = [_item(*found, rows) for found in every if found[2].worse and found[2].accepted]
    return (
        Section(f"Costs more ({len(worse)})", worse),
        Section(f"Undecided, and may cost more ({len(doubtful)})", doubtful),
        Section(f"Accepted costs ({len(accepted)})", accepted),
    )


def gains(rows: Sequence[CaseResult]) -> Section:
    items = [
        Item(
            [f"`{measure}`: ", *measurement(row.name, result)], why(result.why, shares_of(measure))
        )
        for row, measure, result in each_of(rows)
        if result.better
    ]
    return Section(f"Costs less ({len(items)})", items)


def set_up_only(report: ComparisonReport, name: str) -> Text:
    """The function, with the slowdown of it that the `setup` measure would have shown."""
    setups = [row.measures.get(Measure.SETUP) for row in report.cases if name in row.sets_up]
    bases = [found.base for found in setups if found and found.base is not None]
    if not bases or any(found and found.verdict == Verdict.SLOWER for found in setups):
        return [Code(name)]
    least = amount(MEASURES[Measure.SETUP].least_rise(min(bases)), "seconds")
    return [Code(name), f": about {least} more in `setup` would have shown"]


def _item(
    row: CaseResult, measure: Measure, result: MeasureResult, rows: Sequence[CaseResult]
) -> Item:
    size = amount(abs((result.head or 0) - (result.base or 0)), result.unit)
    details = _causes(result)
    if row.because:
        details.append(["brought in by ", *edited(row.because)])
    details += why(result.why, shares_of(measure))
    if row.acceptance:
        verdict = "accepted " if result.accepted else "beyond what is accepted, "
        details.append([verdict, Code(row.acceptance)])
    if others := sum(m == measure and other.suspected for _, m, other in each_of(rows)):
        details.append([f"also seen, without fresh pairs, in {count(others, 'more case')}"])
    return Item(
        [f"{MEASURES[measure].phrase.format(size)}: ", *measurement(row.name, result)], details
    )


def _causes(result: MeasureResult) -> list[Text]:
    return [[Code(cause)] for cause in result.causes]
