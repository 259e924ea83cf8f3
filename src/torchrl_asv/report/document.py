"""The parts that reports are made of, apart from how a terminal or Markdown shows them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..stats.causes import Suspect
from ..support.console import duration, quoted
from . import wording
from .model import (
    CaseResult,
    Change,
    ComparisonReport,
    Measured,
    Report,
    TwoCommits,
    VersusReport,
    Why,
)

CASE_TIME = "the case's time"
PROFILES = ".asv/reports/profiles"
PLACES = {"main": "", "thread": ", in a thread", "worker": ", in a worker process"}
# A smaller one would read as 0.0%.
LEAST_SHARE = 0.0005
# These are part of a shortened value, or say nothing beside a number.
UNNAMED_UNITS = ("seconds", "bytes", "", "unit", "count", "ratio")
PLAIN_UNIT = re.compile(r"[A-Za-z]{1,12}(/s)?")


class Code(str):
    """Text that comes from users or their code: a name, a path, an error."""


# The pieces of one line.
Text = Sequence[str]


@dataclass
class Item:
    line: Text
    details: list[Text] = field(default_factory=list)


@dataclass
class Section:
    title: str
    items: list[Item] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    # Markdown shows these cells, the heading first, in place of the items.
    table: list[list[Text]] = field(default_factory=list)
    # A folded section shows its items only on request.
    folded: bool = False
    # An earlier section's table says it all, so Markdown leaves it out.
    tabled: bool = False


def heading(report: Report) -> list[Text]:
    """What was compared, for under the summary."""
    if isinstance(report, VersusReport):
        return [_circumstances(report), *(["Note: ", Code(note)] for note in report.notes)]
    if not isinstance(report, TwoCommits):
        return []
    lines: list[Text] = []
    for name, side in (("Base", report.base), ("Head", report.head)):
        tensordict = [", tensordict ", Code(side.tensordict)] if side.tensordict else []
        lines.append([f"{name}: ", Code(side.label), *tensordict])
    if isinstance(report, Measured):
        facts = f"{report.repository}, torch {report.torch} on {report.device}, {report.machine}"
        lines.append([f"Measured in {duration(report.seconds)}: ", Code(facts)])
    if isinstance(report, ComparisonReport) and report.shard:
        part = f"shard {report.shard.number} of {len(report.shard.plan)}"
        lines.append([f"This is {part} only. `torchrl-asv merge` gives the run's verdict."])
    return lines + [["Note: ", Code(note)] for note in report.notes]


def _circumstances(report: VersusReport) -> Text:
    benchmarks = {row.benchmark for row in report.rows}
    what = [Code(*benchmarks), " on "] if len(benchmarks) == 1 else ["On "]
    software = f"tensordict {report.commit.tensordict}, torch {report.torch}"
    where = Code(f"{software} on {report.device}, {report.machine}")
    edits = " with uncommitted changes" if report.uncommitted else ""
    return [
        *what,
        Code(report.commit.label),
        f"{edits}, ",
        where,
        f", in {duration(report.seconds)}",
    ]


def measurement(name: str, row: Change) -> Text:
    line = [ratio(row), Code(name)]
    if row.head is not None:
        line += [", ", *values(row.unit, row.base, row.head)]
    if isinstance(row, CaseResult) and row.rate:
        line += [", ", *rate(row)]
    if isinstance(row, CaseResult) and row.previous:
        line.append(f", {row.previous:.3f}x in the run before")
    return line + ([": ", Code(row.reason)] if row.reason else [])


def ratio(row: Change) -> str:
    """With its interval, and a space after each."""
    interval = f"({row.low:.3f} to {row.high:.3f}) " if row.low else ""
    return f"{row.ratio:.3f}x {interval}" if row.ratio else ""


def rate(row: CaseResult) -> Text:
    if not row.rate:
        return []
    numbers = (wording.number(value) for value in (row.rate.base, row.rate.head) if value)
    return [" to ".join(numbers), *_unit(row.rate.unit)]


def values(unit: str, *numbers: float | None) -> Text:
    return [" to ".join(wording.amount(number, unit) for number in numbers), *_unit(unit)]


def _unit(text: str) -> Text:
    if text in UNNAMED_UNITS:
        return []
    return [" ", text if PLAIN_UNIT.fullmatch(text) else Code(text)]


def table(rows: Sequence[CaseResult]) -> list[list[Text]]:
    columns: dict[str, Callable[[CaseResult], Text]] = {
        "Case": lambda row: [Code(row.name)],
        "Before": lambda row: values(row.unit, row.base),
        "After": lambda row: values(row.unit, row.head),
        "Change": lambda row: [f"{row.ratio:.3f}x" if row.ratio else ""],
        "95% interval": lambda row: [f"{row.low:.3f} to {row.high:.3f}" if row.low else ""],
        "Verdict": lambda row: [wording.verdict(row)],
    }
    if any(row.rate for row in rows):
        columns["Rate"] = rate
    if any(row.previous for row in rows):
        columns["Run before"] = lambda row: [f"{row.previous:.3f}x" if row.previous else ""]
    if any(row.because for row in rows):
        columns["Brought in by"] = lambda row: edited(row.because)
    return [[[title] for title in columns], *([cell(r) for cell in columns.values()] for r in rows)]


def edited(functions: Sequence[str]) -> Text:
    """The first, by its name where that says enough."""
    path, _, name = functions[0].partition("::") if functions else ("", "", "")
    more = f" and {len(functions) - 1} more" if len(functions) > 1 else ""
    return [Code(path if name == "<module>" else name), more] if functions else []


def why(profile: Why | None, of: str = CASE_TIME) -> list[Text]:
    """Shares are `of` that on base."""
    if not profile:
        return []
    lines = [suspect_line(each, of) for each in profile.functions]
    counted = profile.python_calls, profile.tensor_operations or (0, 0)
    if any(round(base, 2) != round(head, 2) for base, head in counted):
        lines.append([counts(profile.python_calls, profile.tensor_operations)])
    if profile.main_process_only:
        lines.append(["its workers and threads are not profiled"])
    if profile.lack:
        lines.append(["times are of the main thread, under cProfile: ", Code(profile.lack)])
    if profile.page:
        lines.append(["flame graph: ", Code(f"{PROFILES}/{profile.page}")])
    return lines


def counts(python_calls: Sequence[float], tensor_operations: Sequence[int] | None) -> str:
    tensors = f"; tensor operations {_from_to(*tensor_operations)}" if tensor_operations else ""
    return f"Python calls {_from_to(*python_calls)}{tensors}"


def suspect_line(suspect: Suspect, of: str = CASE_TIME) -> Text:
    said = effect(suspect, of)
    facts = f", {suspect.code}" if suspect.code not in said else ""
    if suspect.base_calls != suspect.head_calls:
        facts += f", calls {_from_to(suspect.base_calls, suspect.head_calls)}"
    around = [", around ", Code(suspect.around)] if suspect.around else []
    where = Code(f"{suspect.file}:{suspect.line}")
    return [Code(suspect.function), f" {said}, at ", where, facts, *around]


def effect(suspect: Suspect, of: str = CASE_TIME) -> str:
    verb = "saves" if (suspect.share or suspect.bytes) < 0 else "adds"
    if suspect.bytes:
        return f"{verb} {wording.amount(abs(suspect.bytes), 'bytes')} of peak memory"
    if abs(suspect.share) < LEAST_SHARE:
        more = "more" if suspect.head_calls > suspect.base_calls else "less"
        return "is edited" if suspect.code == "edited" else f"is called {more} often"
    waiting = " in waiting" if suspect.waiting else ""
    return f"{verb} {abs(suspect.share):.1%} of {of}{waiting}{PLACES[suspect.place]}"


def _from_to(base: float, head: float) -> str:
    old, new = (f"{round(number, 2):,.10g}" for number in (base, head))
    return f"{old} on both sides" if base == head else f"{old} to {new}"


def command(report: Measured, program: str, arguments: str) -> str:
    """With the variables and the config of the run that it follows."""
    variables = "".join(f"{name}={quoted(value)} " for name, value in report.variables.items())
    config = f" --config {quoted(report.config)}" if report.config else ""
    return f"{variables}{program}{config} {arguments}"
