"""The three kinds of file in a results folder, as types. docs/history.md describes the format."""

import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Self, TypeVar

import msgspec
from asv.results import get_filename
from msgspec import Struct

from ..suite.cases import UNREADABLE
from ..support.errors import Error
from .cells import Cell

T = TypeVar("T")

BENCHMARKS, MACHINE = "benchmarks.json", "machine.json"
ASV_FORMAT = 2
OURS, FORMAT = "torchrl_asv", 1
STATS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")
# These columns hold one value for each case, and the others one for the whole benchmark.
CASE_COLUMNS = ("result", *(f"stats_{name}" for name in STATS), "samples")
COLUMNS = ("result", "params", "version", "started_at", "duration", *CASE_COLUMNS[1:], "profile")
# A cell's fields that go under our own key.
NOTES = tuple(name for name in Cell.__struct_fields__ if name not in CASE_COLUMNS)

Combination = tuple[str, ...]


class DamagedError(Exception):
    """A file's content fails validation."""


def case_name(family: str, combination: Combination) -> str:
    return f"{family}({', '.join(combination)})" if combination else family


@dataclass
class Row:
    """One benchmark. A case that was never run has no cell."""

    facts: dict[str, Any]
    cells: dict[Combination, Cell] = field(default_factory=dict)

    @property
    def version(self) -> str | None:
        return self.facts.get("version")

    def continues(self, old: "Row") -> bool:
        """Whether the cells of both measure the same work."""
        return self.version == old.version and len(self.facts["params"]) == len(old.facts["params"])


@dataclass
class StoredFile:
    """The parts that any file has, so that one merge serves all three kinds."""

    header: dict[str, Any] = field(default_factory=dict)
    # tensordict, torch and the machine as they were. Empty in a file that asv itself wrote.
    about: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)

    @classmethod
    def decode(cls, content: bytes) -> Self:
        """Raises DamagedError, or Error for the format of a later release."""
        try:
            data = json.loads(content)  # not msgspec's parser, since a skip is NaN
        except (ValueError, RecursionError) as error:
            raise DamagedError(f"it is not JSON ({error})") from None
        return cls.parse(_validated(data, dict[str, Any]))

    @classmethod
    def parse(cls, data: dict[str, Any]) -> Self:
        raise NotImplementedError

    def dump(self) -> dict[str, Any]:
        raise NotImplementedError

    def encode(self) -> str:
        return json.dumps(self.dump())

    @property
    def name(self) -> str:
        """Where its content says that it belongs in a results folder."""
        raise NotImplementedError

    @property
    def is_empty(self) -> bool:
        """Whether it is not worth a file."""
        return False


File = TypeVar("File", bound=StoredFile)


class MachineFile(StoredFile):
    @property
    def name(self) -> str:
        return f"{self.header['machine']}/{MACHINE}"

    @classmethod
    def parse(cls, data: dict[str, Any]) -> Self:
        _validated(data, _Machine)
        return cls(data)

    def dump(self) -> dict[str, Any]:
        return self.header | {"version": 1}


class BenchmarkList(StoredFile):
    """Each row's facts are asv's record of a benchmark, and it has no cells."""

    @property
    def name(self) -> str:
        return BENCHMARKS

    def readable(self) -> "BenchmarkList":
        """Without the stand-ins for modules that could not be listed."""
        return BenchmarkList(rows={k: v for k, v in self.rows.items() if v.version != UNREADABLE})

    @classmethod
    def parse(cls, data: dict[str, Any]) -> Self:
        _validated(data, _Versioned)
        benchmarks = {name: facts for name, facts in data.items() if name != "version"}
        _validated(benchmarks, dict[str, _Benchmark])
        return cls(rows={name: Row({"params": []} | facts) for name, facts in benchmarks.items()})

    def dump(self) -> dict[str, Any]:
        return {name: row.facts for name, row in self.rows.items()} | {"version": ASV_FORMAT}


class Record(StoredFile):
    """The results of one commit, on one machine and in one environment."""

    @property
    def commit(self) -> str:
        return self.header["commit_hash"]

    @property
    def machine(self) -> str:
        return self.header["params"]["machine"]

    @property
    def name(self) -> str:
        return get_filename(self.machine, self.commit, self.header["env_name"])

    @property
    def is_empty(self) -> bool:
        return not any(self.cases())

    def cases(self) -> Iterator[tuple[str, Row, Combination]]:
        for family, row in self.rows.items():
            for combination in row.cells:
                yield case_name(family, combination), row, combination

    def remove(self, cases: Collection[str]) -> None:
        for name, row, combination in list(self.cases()):
            if name in cases:
                del row.cells[combination]

    @classmethod
    def parse(cls, data: dict[str, Any]) -> Self:
        about = dict(_validated(data.get(OURS, {}), dict[str, Any]))
        version = _validated(data, _Versioned).version
        if version != ASV_FORMAT or about.pop("format", FORMAT) != FORMAT:
            raise Error("it has another format. Upgrade torchrl-asv, or run `asv update`.")
        results = _validated(data, _Results)
        notes = _validated(about.pop("cases", {}), dict[str, dict[str, Any]])
        _validated(about, _About)
        rows = {
            family: _row(family, dict(zip(results.result_columns, values, strict=False)), notes)
            for family, values in results.results.items()
        }
        parsed = ("results", "result_columns", "version", OURS)
        return cls({key: value for key, value in data.items() if key not in parsed}, about, rows)

    def dump(self) -> dict[str, Any]:
        rows = {family: _columns(row) for family, row in self.rows.items() if row.cells}
        data = self.header | {"version": ASV_FORMAT, "result_columns": COLUMNS, "results": rows}
        if not self.about:
            return data
        notes = {name: note_of(row.cells[key]) for name, row, key in self.cases()}
        return data | {OURS: {"format": FORMAT, **self.about, "cases": notes}}


def kind_of(name: str) -> type[StoredFile] | None:
    """The type of the file with this name in a results folder. None for one that is not ours."""
    path = PurePath(name)
    if name == BENCHMARKS:
        return BenchmarkList
    if len(path.parts) != 2 or path.suffix != ".json":
        return None
    return MachineFile if path.name == MACHINE else Record


def decoded(name: str, content: bytes, kind: type[File]) -> File:
    """The file of that name in a results folder. Another file's content makes it damaged."""
    try:
        file = kind.decode(content)
    except Error as error:
        raise Error(f"{name} of the results cannot be read: {error}") from None
    if file.name.lower() != name.lower():  # on macOS, `Box` and `box` are one folder
        raise DamagedError(f"its content is that of {file.name}")
    return file


def note_of(cell: Cell) -> dict[str, Any]:
    """What a file holds of the cell beside asv's columns."""
    fields = {name: getattr(cell, name) for name in NOTES}
    note = {name: value for name, value in fields.items() if value not in (None, "", ())}
    if cell.checks:
        note["check"] = cell.checks[-1].verdict
    return msgspec.to_builtins(note)


class _Versioned(Struct):
    version: int


class _Machine(Struct):
    machine: str


class _Benchmark(Struct):
    params: list[list[str]] = []
    version: str | int | float | None = None
    started_at: float = 0
    recipes: dict[str, str] = {}


class _Results(Struct):
    commit_hash: str
    env_name: str
    date: int
    params: _Machine
    requirements: dict[str, Any]
    result_columns: list[str]
    results: dict[str, list[Any]]
    env_vars: dict[str, Any] = {}


class _About(Struct):
    tensordict: str | None = None
    builds: int = 0


def _validated(data: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise DamagedError(f"it is not in asv's format ({error})") from None


def _row(family: str, columns: dict[str, Any], notes: Mapping[str, dict[str, Any]]) -> Row:
    facts = {k: v for k, v in columns.items() if k not in CASE_COLUMNS and v is not None}
    facts["params"] = _validated(facts, _Benchmark).params
    combinations = list(itertools.product(*facts["params"]))
    found: dict[Combination, dict[str, Any]] = {}
    for column in CASE_COLUMNS:
        if (values := columns.get(column)) is None:
            continue
        if not isinstance(values, list) or len(values) != len(combinations):
            raise DamagedError(f"the column {column} of {family} does not fit its parameters")
        for combination, value in zip(combinations, values, strict=True):
            if value is not None:
                found.setdefault(combination, {})[column] = value
    # asv writes null both for a case that failed and for one that was not run; a note tells.
    for combination in combinations:
        if (note := notes.get(case_name(family, combination))) is not None:
            found.setdefault(combination, {}).update(_migrated(note))
    if not found:  # asv itself wrote it, and every case failed
        return Row(facts, {combination: Cell() for combination in combinations})
    measured = [combination for combination in combinations if combination in found]
    cells = _validated([found[combination] for combination in measured], list[Cell])
    return Row(facts, dict(zip(measured, cells, strict=True)))


def _migrated(note: dict[str, Any]) -> dict[str, Any]:
    """A note with the fields that earlier releases did not write."""
    if "check" in note and "checks" not in note:
        note = note | {"checks": [{"verdict": note["check"]}]}
    if "reason" in note and re.search("does not (build|import)", str(note["reason"])):
        note = {"builds": 1} | note
    return note


def _columns(row: Row) -> list[Any]:
    cells = [row.cells.get(key, Cell()) for key in itertools.product(*row.facts["params"])]
    columns: list[Any] = []
    for column in COLUMNS:
        if column in CASE_COLUMNS:
            values = [getattr(cell, column) for cell in cells]
            columns.append(values if any(value is not None for value in values) else None)
        else:
            columns.append(row.facts.get(column))
    while columns[-1] is None:
        columns.pop()
    return columns
