"""`asv compare` and `asv show`: stored results, as far as they were measured and do compare."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tabulate import tabulate

from ..history import difference
from ..history.cells import Cell
from ..history.record import STATS, Record, note_of
from ..history.store import Store
from ..history.timelines import Point, Revision, point_of
from ..project.project import Project
from ..report.render import plain
from ..report.wording import amount
from ..stats.direction import higher_is_better
from ..stats.rule import DEFAULT_FLOOR, Verdict
from ..suite.cases import Case, Suite
from ..suite.selection import matching
from ..support.errors import Error

# asv's marks, in the order of its tables.
TITLES = {
    "-": "Benchmarks that have improved:",
    "": "Benchmarks that have stayed the same:",
    "+": "Benchmarks that have got worse:",
    "x": "Benchmarks that are not comparable:",
}
MARKS = {Verdict.SLOWER: "+", Verdict.FASTER: "-", Verdict.SAME: ""}
# asv's own, for times that move with the machine.
RAW_FLOOR = 1.1
NOWHERE = Revision("", 0, 0, "", ())


class Whose(NamedTuple):
    machine: str | None
    environments: Collection[str] | None


@dataclass(frozen=True)
class View:
    factor: float | None
    use_intervals: bool
    only_changed: bool
    split: bool
    sort: str


class Result(NamedTuple):
    point: Point
    unit: str
    higher_is_better: bool
    version: tuple[str | None, str]
    cell: Cell

    def __str__(self) -> str:
        if self.point.value is None:
            return "failed" if self.point.state == "failed" else "n/a"
        return amount(self.point.value, self.unit)


def compare(project: Project, revisions: Sequence[str], whose: Whose, view: View) -> None:
    old, new = (_load(project, revision, whose) for revision in revisions)
    if len(machines := sorted({machine for machine, _ in old.keys() & new.keys()})) != 1:
        remedy = (
            f"Name one with -m: {', '.join(machines)}" if machines else "`asv run` stores some."
        )
        raise Error(
            f"{len(machines)} machines have results of both commits in one environment. {remedy}"
        )
    rows = []
    shared = sorted(old.keys() & new.keys())
    for key in shared:
        for name in sorted(old[key].keys() | new[key].keys()):
            before, after = old[key].get(name), new[key].get(name)
            if before and after and before.point.reference == after.point.reference:
                after = after._replace(point=after.point.rescaled(before.point.scale))
            mark, ratio, remark = _change(before, after, view)
            label = plain(name) + f" [{key[1]}]" * (len(shared) > 1) + remark
            rows.append((mark, str(before or "n/a"), str(after or "n/a"), ratio, label))
    rows = [row for row in rows if row[0] in ("+", "-", "!") or not view.only_changed]
    if view.sort == "ratio":
        rows.sort(key=lambda row: -(row[3] or 1e9))
    sides = [
        f"{word} [{project.repository.commit(r).label}]"
        for word, r in zip(("Before", "After"), revisions, strict=True)
    ]
    groups = {t: [r for r in rows if r[0].replace("!", "+") == mark] for mark, t in TITLES.items()}
    for title, group in (groups if view.split else {"All benchmarks:": rows}).items():
        cells = [(*row[:3], f"{row[3]:.2f}" if row[3] else "n/a", row[4]) for row in group]
        headers = ["Change", *sides, "Ratio", "Benchmark (Parameter)"]
        if cells:
            print(f"\n{title}\n\n{tabulate(cells, headers, 'github', disable_numparse=True)}")


def _change(old: Result | None, new: Result | None, view: View) -> tuple[str, float | None, str]:
    """asv's mark, the ratio, and what the reader must know."""
    if not (old and new):
        return "x", None, f": measured only {'before' if old else 'after'}"
    if old.version != new.version:
        return "x", None, ": its work differs"
    before, after = old.point, new.point
    if before.value is None or after.value is None:
        marks = {("ok", "failed"): "!", ("failed", "ok"): "-"}
        one_sided = "" if before.state == after.state else "x"
        return marks.get((before.state, after.state), one_sided), None, ""
    if before.reference != after.reference:
        return "x", None, ": timed beside different references"
    ratio = after.value / before.value if min(before.value, after.value) > 0 else None
    raw = new.unit == "seconds" and not after.reference
    floor = view.factor or (RAW_FLOOR if raw else DEFAULT_FLOOR)
    bands = (
        difference.band(point, new.higher_is_better, floor, view.use_intervals)
        for point in (before, after)
    )
    mark = MARKS[difference.verdict(*bands)]
    return mark, ratio, ": raw times" if mark and raw else ""


def show(
    project: Project, revision: str, whose: Whose, patterns: Sequence[str], details: bool
) -> None:
    found = _load(project, revision, whose)
    names = {name for results in found.values() for name in results}
    if patterns:
        cases = {name: Case(name, "", {"name": name.partition("(")[0]}, 0, "") for name in names}
        with contextlib.suppress(Error):  # for its upstream ids
            cases |= {case.name: case for case in project.suite.cases}
        suite = Suite(project.results, tuple(cases.values()))
        names &= {case.name for pattern in patterns for case in matching(suite, pattern)}
        if not names:
            raise Error(f"None of those cases is stored for {revision}. `asv run` stores them.")
    print(f"Commit: {project.repository.commit(revision).label}")
    for (machine, environment), results in found.items():
        print(f"\n{machine}/{environment}")
        for name, result in ((n, r) for n, r in results.items() if n in names):
            reason = f": {result.point.reason}" * bool(result.point.reason)
            print(plain(f"  {name}  {result}{reason}"))
            if details:
                facts = {key: getattr(result.cell, f"stats_{key}") for key in STATS}
                for key, value in (facts | note_of(result.cell)).items():
                    if value is not None:
                        print(plain(f"      {key}: {value}"))


def _load(
    project: Project, revision: str, whose: Whose
) -> dict[tuple[str, str], dict[str, Result]]:
    """By machine and environment, then by case."""
    store, commit = Store(project.results), project.repository.commit(revision)
    with store.locked():
        benchmarks = store.benchmarks()
        records = [record for _, record in store.records(whose.machine, [commit.hash])]

    def results(record: Record) -> dict[str, Result]:
        found = {}
        for name, row, combination in record.cases():
            cell, benchmark = row.cells[combination], benchmarks.get(name.partition("(")[0], {})
            found[name] = Result(
                point_of(NOWHERE, cell),
                benchmark.get("unit", ""),
                higher_is_better(benchmark),
                (row.version, cell.recipe),
                cell,
            )
        return found

    found = {
        (record.machine, record.header["env_name"]): results(record)
        for record in records
        if whose.environments is None or record.header["env_name"] in whose.environments
    }
    if not found:
        where = f" on {whose.machine}" if whose.machine else ""
        raise Error(f"{store.root} has no results of {commit.label}{where}. `asv run` stores some.")
    return found
