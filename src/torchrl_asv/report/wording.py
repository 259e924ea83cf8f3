"""What a change is called. A case that is not a time gets more or less, not slower or faster."""

import re

from asv.util import human_value

from ..stats.rule import CHANGES, Judgement, Verdict
from ..support.console import factor, size
from .model import CaseResult, Change, MeasureResult

UNITS = {"bytes": "memory", "ratio": "overhead"}
TIMES = ("slower", "faster")


def words(row: Change) -> tuple[str, str]:
    """For a rise of its value, and for a fall."""
    if isinstance(row, MeasureResult) and row.unit == "count":
        return "more", "fewer"
    if row.higher_is_better:
        return "faster", "slower"
    if row.unit in UNITS:
        return f"more {UNITS[row.unit]}", f"less {UNITS[row.unit]}"
    tracked = re.search(r"\btrack_(\w{1,40})", row.name) if isinstance(row, CaseResult) else None
    if tracked and row.unit not in ("seconds", "unit", ""):
        what = tracked[1].replace("_", " ")
        return f"more {what}", f"fewer {what}"
    return TIMES


def verdict(row: Change) -> str:
    if row.verdict in CHANGES:
        rise, fall = words(row)
        return fall if (row.verdict == Verdict.SLOWER) == row.higher_is_better else rise
    if row.verdict == Verdict.UNDECIDED and is_within(row):
        return "passes"
    return "no slower" if row.not_slower else row.verdict


def is_within(row: Change) -> bool:
    """Whether it is a test that has gained less than would fail the check."""
    return bool(isinstance(row, CaseResult) and row.in_function and row.in_function.is_within)


def change(row: Change) -> str:
    """The verdict, with its size if it is a change."""
    return size(row.ratio, words(row)) if row.ratio and row.verdict in CHANGES else verdict(row)


def predicate(row: Change) -> str:
    """What follows a case's name in a sentence."""
    if row.verdict == Verdict.SAME:
        return "is the same"
    if row.verdict == Verdict.UNDECIDED and is_within(row):
        return "passes"
    if row.verdict not in CHANGES or verdict(row) in TIMES:
        return f"is {change(row)}"
    return f"{'needs' if row.unit == 'bytes' else 'has'} {change(row)}"


def interval(found: Change | Judgement) -> str:
    if not (found.low and found.high):
        return ""
    rise, fall = words(found) if isinstance(found, Change) else TIMES
    if found.low >= 1:
        return f"{factor(found.low)} to {factor(found.high)} {rise}"
    if found.high <= 1:
        return f"{factor(found.high)} to {factor(found.low)} {fall}"
    return f"{factor(found.low)} {fall} to {factor(found.high)} {rise}"


def are(number: int) -> str:
    return "is" if number == 1 else "are"


def amount(value: float | None, unit: str) -> str:
    """asv shortens times and sizes only. A count stays exact."""
    if isinstance(value, float) and unit not in ("seconds", "bytes") and not value.is_integer():
        value = round(value, 1) if abs(value) >= 100 else float(f"{value:.4g}")
    if unit == "count" and isinstance(value, float) and (value.is_integer() or value > 100):
        value = round(value)
    return str(human_value(value, unit))


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
