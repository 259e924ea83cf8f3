"""One of asv's result files, case by case. docs/history.md describes what we add to the format."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..suite.cases import UNREADABLE
from ..support.errors import Error

ASV_FORMAT = 2
OURS, FORMAT = "torchrl_asv", 1
STATS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")
# These columns hold one value for each case, and the others one for the whole benchmark.
CASE_COLUMNS = ("result", *(f"stats_{name}" for name in STATS), "samples")
COLUMNS = ("result", "params", "version", "started_at", "duration", *CASE_COLUMNS[1:], "profile")
HEADER = {"commit_hash": str, "env_name": str, "date": int, "params": dict, "requirements": dict}

Combination = tuple[str, ...]
# A case's columns, and under "note" what asv's format has no place for.
Cell = dict[str, Any]


def case_name(family: str, combination: Combination) -> str:
    return f"{family}({', '.join(combination)})" if combination else family


def value_of(cell: Cell) -> float | None:
    """None for a failure or a skip."""
    result = cell.get("result")
    return result if result is not None and math.isfinite(result) else None


def recipe_of(cell: Cell) -> str:
    return cell.get("note", {}).get("recipe", "")


@dataclass
class Row:
    """One benchmark. A case that was never run has no cell."""

    facts: dict[str, Any]
    cells: dict[Combination, Cell]

    @property
    def version(self) -> str | None:
        return self.facts.get("version")

    def continues(self, old: "Row") -> bool:
        """Whether the cells of both measure the same work."""
        sizes = (len(row.facts["params"]) for row in (self, old))
        return self.version == old.version and len(set(sizes)) == 1


@dataclass
class Record:
    header: dict[str, Any]
    # tensordict, torch and the machine as they were. Empty in a file that asv itself wrote.
    about: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)

    @property
    def commit(self) -> str:
        return self.header["commit_hash"]

    @property
    def machine(self) -> str:
        return self.header["params"]["machine"]

    def cases(self) -> Iterator[tuple[str, Row, Combination]]:
        for family, row in self.rows.items():
            for combination in row.cells:
                yield case_name(family, combination), row, combination

    def update(self, newer: "Record") -> None:
        """Take its cases. Ours that it lacks stay, unless their benchmark has a new version."""
        self.header, self.about = newer.header, self.about | newer.about
        if not self.about.get("unfinished", True):
            del self.about["unfinished"]
        for family, row in newer.rows.items():
            old = self.rows.get(family)
            if old and row.version == UNREADABLE:
                continue
            if old and row.continues(old):
                axes = zip(row.facts["params"], old.facts["params"], strict=True)
                params = [list(dict.fromkeys(new + known)) for new, known in axes]
                row = Row(old.facts | row.facts | {"params": params}, old.cells | row.cells)
            self.rows[family] = row

    @classmethod
    def parse(cls, data: Any) -> "Record":
        """Raises ValueError for data that is damaged."""
        try:
            ours = dict(data.get(OURS, {}))
            if data["version"] != ASV_FORMAT or ours.pop("format", FORMAT) != FORMAT:
                raise Error("it has another format. Upgrade torchrl-asv, or run `asv update`.")
            if not all(isinstance(data[key], kind) for key, kind in HEADER.items()):
                raise ValueError("its header is incomplete")
            if not isinstance(data["params"]["machine"], str):
                raise ValueError("it names no machine")
            notes = ours.pop("cases", {})
            rows = {
                family: _row(family, dict(zip(data["result_columns"], cells, strict=False)), notes)
                for family, cells in data["results"].items()
            }
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"it is not one of asv's result files ({error!r})") from None
        parsed = ("results", "result_columns", "version", OURS)
        return cls({key: value for key, value in data.items() if key not in parsed}, ours, rows)

    def dump(self) -> dict[str, Any]:
        rows = {family: _columns(row) for family, row in self.rows.items() if row.cells}
        notes = {name: row.cells[key].get("note") for name, row, key in self.cases()}
        data = self.header | {"version": ASV_FORMAT, "result_columns": COLUMNS, "results": rows}
        if not self.about:
            return data
        cases = {name: note for name, note in notes.items() if note is not None}
        return data | {OURS: {"format": FORMAT, **self.about, "cases": cases}}


def _row(family: str, columns: dict[str, Any], notes: dict[str, Any]) -> Row:
    facts = {k: v for k, v in columns.items() if k not in CASE_COLUMNS and v is not None}
    combinations = list(itertools.product(*facts.setdefault("params", [])))
    cells: list[Cell] = [{} for _ in combinations]
    for column in CASE_COLUMNS:
        if columns.get(column) is not None:
            for cell, value in zip(cells, columns[column], strict=True):
                if not (
                    value is None or isinstance(value, list if column == "samples" else int | float)
                ):
                    raise ValueError(f"{family} has the {column} {value!r}")
                if value is not None:
                    cell[column] = value
    for combination, cell in zip(combinations, cells, strict=True):
        if (note := notes.get(case_name(family, combination))) is not None:
            cell["note"] = dict(note)
    # asv writes null both for a case that failed and for one that was not run; a note tells.
    everything_failed = not any(cells)
    paired = zip(combinations, cells, strict=True)
    return Row(facts, {key: cell for key, cell in paired if cell or everything_failed})


def _columns(row: Row) -> list[Any]:
    cells = [row.cells.get(key, {}) for key in itertools.product(*row.facts["params"])]
    columns: list[Any] = []
    for column in COLUMNS:
        if column in CASE_COLUMNS:
            values = [cell.get(column) for cell in cells]
            columns.append(values if any(value is not None for value in values) else None)
        else:
            columns.append(row.facts.get(column))
    while columns[-1] is None:
        columns.pop()
    return columns
