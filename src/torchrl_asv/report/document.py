"""The parts that reports are made of, apart from how a terminal or Markdown shows them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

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

T = TypeVar("T")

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


class Prose(str):
    """A sentence that may hold such text: a note, a reason."""


class Local(Code):
    """A file of this machine. Markdown is for other people, and leaves its line out."""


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
    # A folded section shows its items only on request. A terminal gives its title alone.
    folded: bool = False
    # The one form that shows it, where the other says the same in its own way.
    only: Literal["terminal", "markdown"] | None = None
    # A terminal leaves any further items to the file.
    most: int | None = None
    # In a report of one fault. To fit a screen, a terminal folds asides, and then cuts details.
    role: Literal["fault", "aside"] | None = None


def notes(report: Report) -> list[Text]:
    """What a reader must know beside the summary."""
    lines: list[Text] = []
    if isinstance(report, ComparisonReport) and report.shard:
        part = f"shard {report.shard.number} of {len(report.shard.plan)}"
        lines.append([f"This is {part} only. `torchrl-asv merge` gives the run's verdict."])
    known = report.notes if isinstance(report, TwoCommits | VersusReport) else []
    return lines + [["Note: ", Prose(note)] for note in known]


def circumstances(report: Report) -> Text:
    """What was compared, where, and how long that took."""
    if isinstance(report, VersusReport):
        return _circumstances(report)
    if not isinstance(report, TwoCommits):
        return []
    line = ["Base ", Code(report.base.label), ", head ", Code(report.head.label)]
    old, new = report.base.tensordict, report.head.tensordict
    if old and new:
        line += ["; tensordict ", Code(old), *([" to ", Code(new)] if old != new else [])]
    if isinstance(report, Measured):
        line += ["; torch ", Code(report.torch), f" on {report.device}, ", Code(report.machine)]
        line += ["; ", Prose(report.repository), f"; took {duration(report.seconds)}"]
    return [*line, "."]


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


def figures(row: Change) -> Text:
    """Its values on both sides, and how well their ratio is known."""
    if row.head is None:
        return []
    line = values(row.unit, *([] if row.base is None else [row.base]), row.head)
    interval = wording.interval(row)
    return [*line, f" (95% interval: {interval})"] if interval else line


def joined(parts: Iterable[Text], by: str = "; ") -> Text:
    return [piece for part in parts if any(part) for piece in (by, *part)][1:]


def grouped(rows: Iterable[T], key: Callable[[T], object]) -> list[list[T]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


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
        lines.append(["times are of the main thread, under cProfile: ", Prose(profile.lack)])
    if profile.page:
        lines.append(["flame graph: ", Local(f"{PROFILES}/{profile.page}")])
    return lines


def counts(python_calls: Sequence[float], tensor_operations: Sequence[float] | None) -> str:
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
    # One without a value must come from the reader's shell, which says so if it lacks it.
    variables = "".join(
        f"{name}={quoted(value)} " if value else f'{name}="${{{name}:?}}" '
        for name, value in report.variables.items()
    )
    config = f" --config {quoted(report.config)}" if report.config else ""
    return f"{variables}{program}{config} {arguments}"
