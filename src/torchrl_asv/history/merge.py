"""The one merge of stored files: for a new measurement, a restored file and a remote's results."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from ..suite.cases import UNREADABLE
from .cells import Cell
from .record import File, Row, StoredFile

# The version that each benchmark has in the suite.
Versions = Mapping[str, str | None]


def merge(ours: File, theirs: File, current: Versions, base: StoredFile | None = None) -> File:
    """Both files in one, case by case. `base` is the file that both descend from, if there is one.

    A case is dropped only when one side has removed it from `base` and the other has left it alone.
    Where both have measured it, ours holds. The guard gives back what that would lose.
    """
    base = base or StoredFile()
    first, second = (ours, theirs) if ours.header else (theirs, ours)
    about = {key: value for key, value in second.about.items() if key != "unfinished"} | first.about
    merged = type(ours)(first.header, about)
    for family, any_row in (theirs.rows | ours.rows).items():
        old = base.rows.get(family)
        mine, other = (side.rows.get(family, Row(any_row.facts)) for side in (ours, theirs))
        if not mine.continues(other):
            merged.rows[family] = _preferred(mine, other, old, current.get(family))
        else:
            merged.rows[family] = _joined(mine, other, old if old and mine.continues(old) else None)
    return merged


def updated(stored: File | None, newer: File) -> File:
    """The stored file with all that `newer` holds."""
    if stored is None:
        return newer
    return merge(newer, stored, {family: row.version for family, row in newer.rows.items()})


def _preferred(mine: Row, other: Row, old: Row | None, current: str | None) -> Row:
    """Of two versions of a benchmark, the suite's, or else the later. Git keeps the other."""

    def rank(row: Row) -> tuple[bool, bool, bool, float]:
        changed = not (old and row.continues(old))
        started = row.facts.get("started_at", 0) if row.version != current else 0
        return row.version != UNREADABLE, row.version == current, changed, started

    return max(mine, other, key=rank)


def _joined(mine: Row, other: Row, old: Row | None) -> Row:
    newer, older = (other, mine) if old and mine.facts == old.facts else (mine, other)
    joined = Row(_joined_facts(newer.facts, older.facts))
    for key in other.cells | mine.cells:
        before = old.cells.get(key) if old else None
        if cell := _chosen(mine.cells.get(key), other.cells.get(key), before):
            joined.cells[key] = cell
    return joined


def _joined_facts(newer: dict[str, Any], older: dict[str, Any]) -> dict[str, Any]:
    """Parameter values and recipes that only one side has stay, or they would leave the site."""
    axes = zip(newer["params"], older["params"], strict=True)
    facts = older | newer | {"params": [list(dict.fromkeys(new + old)) for new, old in axes]}
    if "higher_is_better" not in newer:  # the attribute was taken away, so the unit decides again
        facts.pop("higher_is_better", None)
    if recipes := older.get("recipes", {}) | newer.get("recipes", {}):
        facts["recipes"] = recipes
    return facts


def _chosen(mine: Cell | None, other: Cell | None, before: Cell | None) -> Cell | None:
    # As text, since a skip is NaN, which equals nothing.
    if repr(mine) == repr(before):
        return other
    if repr(other) == repr(before):
        return mine
    if mine and before and _measurement(mine) == _measurement(before):
        return other or mine  # ours has only gained findings, which the guard joins
    return mine or other  # a new measurement outlives the removal of the one before it


def _measurement(cell: Cell) -> str:
    return repr(replace(cell, checks=(), measures=()))
