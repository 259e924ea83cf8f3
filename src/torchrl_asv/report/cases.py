"""What a report says of one case beside its verdict."""

import math
from collections.abc import Iterator

from ..stats.measures import Measure
from ..stats.rule import CHANGES, Verdict
from ..support.console import size
from . import wording
from .document import CASE_TIME, Code, Prose, Text, counts, edited, rate, why
from .model import CaseResult, InFunction, Why, replace

CPU_TIMES = {Measure.CPU: "CPU time", Measure.DRIVER_CPU: "in the main process"}


def extent(row: CaseResult) -> float:
    """How large its change is, in either direction."""
    return abs(math.log(row.ratio)) if row.ratio else math.inf


def family(row: CaseResult) -> str:
    return row.name.partition("(")[0]


def is_doubtful_gain(row: CaseResult) -> bool:
    gains = row.verdict == Verdict.FASTER or any(each.better for each in row.measures.values())
    return gains and row.results == "differ"


def label(row: CaseResult) -> str:
    """Its verdict. A slowdown that does not fail the check says why not."""
    if row.accepted:
        return f"{wording.change(row)}, accepted"
    if row.verdict == Verdict.SLOWER and wording.is_within(row):
        return f"{wording.change(row)}, passes"
    return wording.change(row)


def remarks(row: CaseResult) -> Iterator[Text]:
    if row.reason:
        yield [Prose(row.reason)]
    if row.in_function:
        yield [_in_test(row, row.in_function)]
    if row.results == "differ" and row.verdict in CHANGES:
        yield ["its results differ: ", Prose(row.results_reason)]
    if row.rate:
        yield rate(row)
    if row.previous:
        yield [f"{size(row.previous, wording.words(row))} in the run before"]
    if row.unknown and Measure.DRIVER_CPU in row.measures:  # with workers, CPU time is steadier
        for measure, words in CPU_TIMES.items():
            if (result := row.measures.get(measure)) and result.low:
                yield [f"{words}: {wording.interval(result)}"]


def _in_test(row: CaseResult, test: InFunction) -> str:
    old, new = (f"{number:,.10g}" for number in test.calls)
    calls = f"{old} call{'s' if old != '1' else ''}" if old == new else f"{old} to {new} calls"
    totals = zip((row.base, row.head), test.calls, strict=True)
    times = " to ".join(wording.amount(t / n if t and n else None, "seconds") for t, n in totals)
    limit = wording.amount(test.allowed, "seconds")
    text = f"a test, with tiny inputs: {calls}, {times} for a call; the limit is {limit} more"
    if test.python_calls and not row.why:  # that has the counts too
        text += f"; {counts(test.python_calls, test.tensor_operations)}"
    return text


def causes(
    row: CaseResult, profile: Why | None, most_suspects: int | None, of: str = CASE_TIME
) -> list[Text]:
    """The edit that brought it in is named where no profile names more."""
    origin: list[Text] = [["it runs the edit of ", *edited(row.because)]] if row.because else []
    if not profile:
        return origin
    lines = why(replace(profile, functions=profile.functions[:most_suspects]), of)
    return lines if profile.functions else origin + lines


def acceptance(row: CaseResult, accepted: bool) -> list[Text]:
    verdict = "accepted " if accepted else "beyond what is accepted, "
    return [[verdict, Code(row.acceptance)]] if row.acceptance else []
