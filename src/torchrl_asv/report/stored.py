"""What `asv compare` and `asv show` say of stored results."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tabulate import tabulate

from ..history import difference
from ..history.record import STATS, note_of
from ..history.results import Result, Results
from ..stats.rule import DEFAULT_FLOOR, Verdict
from .render import plain
from .wording import amount

# asv's marks.
BETTER = "-"
SAME = ""
WORSE = "+"
FAILING = "!"
INCOMPARABLE = "x"
MARKS = {Verdict.FASTER: BETTER, Verdict.SAME: SAME, Verdict.SLOWER: WORSE}
TABLES = {
    "Benchmarks that have improved:": (BETTER,),
    "Benchmarks that have stayed the same:": (SAME,),
    "Benchmarks that have got worse:": (WORSE, FAILING),
    "Benchmarks that are not comparable:": (INCOMPARABLE,),
}
# asv's own floor, for times that move with the machine.
RAW_FLOOR = 1.1


@dataclass(frozen=True)
class View:
    """The flags of `asv compare`."""

    factor: float | None
    use_intervals: bool
    only_changed: bool
    split: bool
    sort: str


class Change(NamedTuple):
    mark: str
    ratio: float | None = None
    remark: str = ""


def comparison(old: Results, new: Results, labels: Sequence[str], view: View) -> str:
    """The tables of two commits' results, in the environments that both have."""
    shared, rows = sorted(old.keys() & new.keys()), []
    for key in shared:
        for name in sorted(old[key].keys() | new[key].keys()):
            before, after = old[key].get(name), new[key].get(name)
            if before and after and before.point.reference == after.point.reference:
                after = after._replace(point=after.point.rescaled(before.point.scale))
            change, label = _change(before, after, view), plain(name)
            if len(shared) > 1:
                label += f" [{key[1]}]"
            if change.remark:
                label += f": {change.remark}"
            ratio = f"{change.ratio:.2f}" if change.ratio else "n/a"
            if change.mark in (BETTER, WORSE, FAILING) or not view.only_changed:
                rows.append((change, [change.mark, _value(before), _value(after), ratio, label]))
    if view.sort == "ratio":
        rows.sort(key=lambda row: -(row[0].ratio or 1e9))
    headers = ["Change", f"Before [{labels[0]}]", f"After [{labels[1]}]", "Ratio"]
    headers.append("Benchmark (Parameter)")
    everything = {"All benchmarks:": (BETTER, SAME, WORSE, FAILING, INCOMPARABLE)}
    tables = []
    for title, marks in (TABLES if view.split else everything).items():
        if cells := [texts for change, texts in rows if change.mark in marks]:
            tables.append(
                f"\n{title}\n\n{tabulate(cells, headers, 'github', disable_numparse=True)}"
            )
    return "\n".join(tables)


def listing(found: Results, label: str, names: Collection[str], details: bool) -> str:
    """One commit's results of the cases with these names."""
    lines = [f"Commit: {label}"]
    for (machine, environment), results in found.items():
        lines += ["", f"{machine}/{environment}"]
        for name, result in results.items():
            if name in names:
                reason = f": {result.point.reason}" if result.point.reason else ""
                lines.append(f"  {name}  {_value(result)}{reason}")
                if details:
                    lines += _details(result)
    return "\n".join(map(plain, lines))


def _details(result: Result) -> list[str]:
    facts = {key: getattr(result.cell, f"stats_{key}") for key in STATS} | note_of(result.cell)
    return [f"      {key}: {value}" for key, value in facts.items() if value is not None]


def _value(result: Result | None) -> str:
    if result is None or result.point.state == "skipped":
        return "n/a"
    return "failed" if result.point.value is None else amount(result.point.value, result.unit)


def _change(old: Result | None, new: Result | None, view: View) -> Change:
    if not (old and new):
        return Change(INCOMPARABLE, remark=f"measured only {'before' if old else 'after'}")
    if old.version != new.version:
        return Change(INCOMPARABLE, remark="its work differs")
    before, after = old.point, new.point
    if before.value is None or after.value is None:
        if before.state == after.state:
            return Change(SAME)
        marks = {("ok", "failed"): FAILING, ("failed", "ok"): BETTER}
        return Change(marks.get((before.state, after.state), INCOMPARABLE))
    if before.reference != after.reference:
        return Change(INCOMPARABLE, remark="timed beside different references")
    ratio = after.value / before.value if min(before.value, after.value) > 0 else None
    raw = new.unit == "seconds" and not after.reference
    floor = view.factor or (RAW_FLOOR if raw else DEFAULT_FLOOR)
    bands = (
        difference.band(point, new.higher_is_better, floor, view.use_intervals)
        for point in (before, after)
    )
    mark = MARKS[difference.verdict(*bands)]
    return Change(mark, ratio, "raw times" if raw and mark != SAME else "")
