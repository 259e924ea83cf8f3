"""What a change is called. A case that is not a time gets more or less, not slower or faster."""

import re

from asv.util import human_value

from ..stats.rule import Verdict
from .model import CaseResult
from .portable import without_folders

UNITS = {"bytes": "memory", "ratio": "overhead"}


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
    if isinstance(value, float) and unit not in ("seconds", "bytes") and not value.is_integer():
        value = round(value, 1) if abs(value) >= 100 else float(f"{value:.4g}")
    if unit == "count" and isinstance(value, float) and (value.is_integer() or value > 100):
        value = round(value)
    return str(human_value(value, unit))


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def benchmark(row: CaseResult) -> str:
    """Its benchmark's name, safe for a headline."""
    name = without_folders(re.split(r"[(\[ ]", row.name)[0])
    return f"`{re.sub(r'[^A-Za-z0-9_.:/-]', '', name)[:100]}`"
