"""The parts that reports are made of, apart from how a terminal or Markdown shows them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from asv.util import human_value

from ..stats.causes import Suspect
from ..support.console import duration, quoted
from .model import Change, ComparisonReport, Measured, Report, TwoCommits, Why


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
    # A folded section shows its items only on request.
    folded: bool = False


def heading(report: Report) -> list[Text]:
    """What was compared, for under the summary."""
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


def measurement(name: str, row: Change) -> Text:
    ratio = f"{row.ratio:.3f}x " if row.ratio else ""
    interval = f"({row.low:.3f} to {row.high:.3f}) " if row.low else ""
    values = " to ".join(human_value(value, row.unit) for value in (row.base, row.head))
    reason = [": ", Code(row.reason)] if row.reason else []
    return [f"{ratio}{interval}", Code(name), f", {values}", *reason]


def why(profile: Why | None) -> list[Text]:
    if not profile:
        return []
    totals = counts(profile.python_calls, profile.tensor_operations)
    limit = "; its worker processes are not profiled" if profile.main_process_only else ""
    return [*map(suspect_line, profile.functions), [totals + limit]]


def counts(python_calls: Sequence[float], tensor_operations: Sequence[int] | None) -> str:
    tensors = f"; tensor operations {_from_to(*tensor_operations)}" if tensor_operations else ""
    return f"Python calls {_from_to(*python_calls)}{tensors}"


def suspect_line(suspect: Suspect) -> Text:
    facts = f", {suspect.code}" if suspect.code else ""
    if suspect.base_calls != suspect.head_calls:
        facts += f", calls {_from_to(suspect.base_calls, suspect.head_calls)}"
    around = [", around ", Code(suspect.around)] if suspect.around else []
    where = Code(f"{suspect.file}:{suspect.line}")
    return [f"{suspect.share:+.1%} in ", Code(suspect.function), " at ", where, facts, *around]


def _from_to(base: float, head: float) -> str:
    old, new = (f"{round(number, 2):,.10g}" for number in (base, head))
    return f"{old} on both sides" if base == head else f"{old} to {new}"


def command_prefix(report: Measured) -> str:
    return "".join(f"{name}={quoted(value)} " for name, value in report.variables.items())
