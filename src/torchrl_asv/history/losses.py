"""What one state of a stored file loses of an earlier one, as pure logic."""

from typing import cast

from msgspec.structs import replace

from ..suite.cases import UNREADABLE
from .cells import Cell, joined
from .merge import Versions, updated
from .record import BenchmarkList, File, Record, Row

# A result never gives way to one that comes earlier here.
STANDING = ("failed", "skipped", "ok")


def made_good(before: File, after: File | None, current: Versions) -> File:
    """`after` with all that it loses of `before`. If that is nothing, `after` itself."""
    if after is None:
        return before
    if isinstance(before, Record) and isinstance(after, Record):
        return cast(File, _whole_record(before, after, current))
    if isinstance(before, BenchmarkList):
        whole = updated(cast(File, before.readable()), after)
        return after if whole.rows == after.rows else whole
    return after


def results_in(record: Record) -> dict[str, tuple[object, str]]:
    """Each case's version and cell. The cell is text, since a skip is NaN, which equals nothing."""
    return {name: (row.version, repr(row.cells[key])) for name, row, key in record.cases()}


def _whole_record(before: Record, after: Record, current: Versions) -> Record:
    if before.commit != after.commit:  # their hashes only start alike
        return before
    rows = {}
    for family, new in after.rows.items():
        old = before.rows.get(family)
        if old and new.continues(old):
            cells = {key: _whole_cell(old.cells.get(key), cell) for key, cell in new.cells.items()}
            rows[family] = Row(new.facts, cells)
        elif not (old and old.cells) or _restarts(old, new, current.get(family)):
            rows[family] = new
    whole = updated(before, Record(after.header, after.about, rows))
    lost = results_in(whole).items() - results_in(after).items()
    # In a file of asv's own, a case that failed looks like one that was not run.
    return whole if any(cell != repr(Cell()) for _, (_, cell) in lost) else after


def _restarts(old: Row, new: Row, current: str | None) -> bool:
    """Another version takes a benchmark's place if it is the suite's, or was measured later."""
    if UNREADABLE in (old.version, new.version):
        return old.version == UNREADABLE
    if _is_unbuilt(old) != _is_unbuilt(new):
        return _is_unbuilt(old)
    later = new.facts.get("started_at", 0) > old.facts.get("started_at", 0)
    return later or (current is not None and new.version == current)


def _is_unbuilt(row: Row) -> bool:
    """A commit that does not build has run no version of a benchmark, so it restarts none."""
    return all(cell.builds for cell in row.cells.values())


def _whole_cell(old: Cell | None, new: Cell) -> Cell:
    if old is None:
        return new
    if new.recipe not in ("", old.recipe):  # another recipe restarts its series
        return old if new.builds and not old.builds else new
    is_worse = STANDING.index(new.state) < STANDING.index(old.state)
    lost_its_notes = new.result == old.result and old.reference and not new.reference
    return replace(
        old if is_worse or lost_its_notes else new,
        # These are of the commits, and not of one measurement.
        checks=joined(old.checks, new.checks),
        measures=joined(old.measures, new.measures),
    )
