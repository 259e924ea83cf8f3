"""What a change is called. A case that is not a time gets more or less, not slower or faster."""

import math
import re

from asv.util import human_value

from ..stats.rule import Verdict
from .model import CaseResult
from .portable import without_folders

UNITS = {"bytes": "memory", "ratio": "overhead"}
# These say nothing beside a number.
UNNAMED = ("", "unit", "count", "ratio")


def verdict(row: CaseResult) -> str:
    if row.not_slower:
        return "not slower"
    if row.verdict not in (Verdict.SLOWER, Verdict.FASTER) or row.unit in ("seconds", "unit", ""):
        return row.verdict
    if row.higher_is_better:
        return row.verdict
    tracked = re.search(r"\btrack_(\w{1,40})", row.name)
    what = UNITS.get(row.unit) or (tracked[1].replace("_", " ") if tracked else "")
    if not what:
        return row.verdict
    less = "less" if row.unit in UNITS else "fewer"
    return f"{'more' if row.verdict == Verdict.SLOWER else less} {what}"


def amount(value: float | None, unit: str) -> str:
    """asv shortens times and sizes only. A count stays exact."""
    if value is None or math.isnan(value) or unit in ("seconds", "bytes"):
        return str(human_value(value, unit))
    if unit == "count" and (float(value).is_integer() or value > 100):
        return str(round(value))
    if isinstance(value, float) and not value.is_integer():
        value = round(value, 1) if abs(value) >= 100 else float(f"{value:.4g}")
    return f"{value}{'' if unit in UNNAMED else f' {unit_name(unit)}'}"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def unit_name(unit: str) -> str:
    """A user's unit, without anything that Markdown would act on."""
    return re.sub(r"[^\w /%-]|_", " ", unit)[:30].strip()


def benchmark(row: CaseResult) -> str:
    """Its benchmark's name, safe for a headline."""
    name = without_folders(re.split(r"[(\[ ]", row.name)[0])
    return f"`{re.sub(r'[^A-Za-z0-9_.:/-]', '', name)[:100]}`"
