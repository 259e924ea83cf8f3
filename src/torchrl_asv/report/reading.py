"""Reads the JSON report of a comparison that ran elsewhere, and may hold anything."""

import json
from pathlib import Path
from typing import Any

import msgspec

from ..support.errors import Error
from . import findings
from .model import ComparisonReport, ErrorReport, IdenticalReport

MOST_BYTES = 2**24
MOST_ITEMS = 20_000
MOST_DEPTH = 12
LARGEST = 1e100


class UnusableReportError(Error):
    """The message may quote the file."""


def read(path: Path, longest: int = MOST_BYTES) -> ComparisonReport | IdenticalReport | ErrorReport:
    """Its texts are cut to `longest` characters."""
    try:
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
        if len(raw) > MOST_BYTES:
            raise ValueError(f"it is larger than the limit of {MOST_BYTES // 2**20} MB")
        try:
            data = _within_limits(json.loads(raw), longest, MOST_DEPTH)
        except RecursionError:
            data = _within_limits([], longest, 0)
        if not (isinstance(data, dict) and "format" in data):
            raise ValueError("it states no format")
        if "error" in data:
            return msgspec.convert(data, ErrorReport)
        if data.get("identical") is True and "shard" not in data:
            return msgspec.convert(data, IdenticalReport)
        findings.settle(report := msgspec.convert(data, ComparisonReport))
        return report
    except FileNotFoundError:
        raise UnusableReportError(f"The report {path} is missing.") from None
    except (OSError, ValueError, msgspec.ValidationError) as error:
        cause = str(error)[:400]
        raise UnusableReportError(f"{path} is no report of `asv continuous`: {cause}") from None


def _within_limits(value: Any, longest: int, depth: int) -> Any:
    if isinstance(value, list | dict):
        if not depth:
            raise ValueError(f"it is nested deeper than the limit of {MOST_DEPTH}")
        if len(value) > MOST_ITEMS:
            raise ValueError(f"it has a list longer than the limit of {MOST_ITEMS:,}")
        if isinstance(value, list):
            return [_within_limits(item, longest, depth - 1) for item in value]
        return {key: _within_limits(item, longest, depth - 1) for key, item in value.items()}
    if isinstance(value, int | float) and not abs(value) <= LARGEST:
        raise ValueError(f"it holds {json.dumps(value)}")
    return value[:longest] if isinstance(value, str) else value
