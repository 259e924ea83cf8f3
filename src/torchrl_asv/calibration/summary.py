"""The calibration's table, from whichever trials have been made."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping

from tabulate import tabulate

from ..support.console import count
from . import plants
from .records import CaseResult, Record

Trials = Mapping[str, Record]
Row = tuple[str, str]


def table(trials: Trials, sample_weight: float = 1) -> str:
    """`sample_weight` is how many in-process cases each one in stock asv's sample stands for."""
    rows = [
        *_false_alarms(trials),
        *_planted(trials),
        *_hidden(trials),
        *_stock(trials),
        *_costs(trials),
        *_against_stock(trials, sample_weight),
    ]
    return tabulate(rows, ["What", "Result"], "github")


def _of(trials: Trials, *kinds: str) -> Trials:
    return {name: trial for name, trial in trials.items() if name.rpartition("-")[0] in kinds}


def _false_alarms(trials: Trials) -> Iterator[Row]:
    for kind, what in (
        ("quiet", "in-process cases"),
        ("loaded", "in-process cases, other cores loaded"),
        ("core", "the whole core set"),
    ):
        if runs := _of(trials, kind).values():
            tally = Counter(row.verdict for trial in runs for row in trial.cases)
            alarms = tally["slower"] + tally["faster"]
            undecided = tally["undecided"]
            unrun = tally.total() - alarms - undecided - tally["same"]
            result = f"{count(alarms, 'false alarm')} and {undecided} undecided"
            result += f" ({undecided / tally.total():.1%}) in {tally.total()} verdicts"
            result += f", {unrun} of them not measured" if unrun else ""
            yield f"A comment, {what}, {count(len(runs), 'run')}", result


def _planted(trials: Trials) -> Iterator[Row]:
    found = [
        (plant, trial.case(plant.case))
        for name, trial in _of(trials, "planted").items()
        for plant in plants.batch(int(name.rpartition("-")[2]))
    ]
    if not found:
        return
    for size in plants.SIZES:
        tally = Counter(row.verdict for plant, row in found if plant.size == size)
        result = f"{tally['slower']} of {tally.total()} found"
        others = "".join(f", {n} {verdict}" for verdict, n in tally.items() if verdict != "slower")
        yield f"Planted {size:.0%}", result + others
    held = sum(_holds(row, 1 + plant.size) for plant, row in found)
    yield "The interval holds the planted size", f"{held} of {len(found)}"
    named = [
        any(plant.maker in suspect.function for suspect in row.why.functions)
        for plant, row in found
        if row.why
    ]
    yield "The plant is among the first three functions", f"{sum(named)} of {len(named)} explained"


def _holds(row: CaseResult, ratio: float) -> bool:
    return row.low is not None and row.high is not None and row.low <= ratio <= row.high


def _hidden(trials: Trials) -> Iterator[Row]:
    for trial in _of(trials, "hidden").values():
        for plant, what in (
            (plants.TENSOR_WORK, "More tensor work, with no Python call added"),
            (plants.IN_WORKER, f"Planted {plants.IN_WORKER.size:.0%} in worker processes"),
        ):
            row = trial.case(plant.case)
            yield what, row.verdict + (f", {row.ratio:.3f}x" if row.ratio else "")


def _stock(trials: Trials) -> Iterator[Row]:
    for kind, what in (
        ("stock", f"the {len(plants.TARGETS)} cases that get plants"),
        ("stock-whole", "in-process cases"),
    ):
        if runs := _of(trials, kind).values():
            alarms = ", ".join(str(len(trial.cases)) for trial in runs)
            yield (
                f"Stock asv with its fork server: a comment, {what}",
                f"false alarms by run: {alarms}",
            )
    for name, trial in _of(trials, "stock-planted").items():
        batch = plants.batch(int(name.rpartition("-")[2]))
        found = Counter(p.size for p in batch if trial.case(p.case).verdict == "slower")
        sizes = Counter(plant.size for plant in batch)
        result = "; ".join(f"{size:.0%}: {found[size]} of {sizes[size]}" for size in plants.SIZES)
        yield "Stock asv with its fork server: planted slowdowns found", result


def _costs(trials: Trials) -> Iterator[Row]:
    for kind, what in (
        ("single", "one case"),
        ("quiet", "in-process cases"),
        ("loaded", "in-process cases under load"),
        ("core", "the whole core set"),
        ("planted", "in-process cases with planted slowdowns"),
        ("stock-whole", "stock asv with its fork server, in-process cases"),
        ("stock-spawn", "stock asv with its default launch, every twelfth in-process case"),
        ("stock-workers", "stock asv with its default launch, the multi-process cases"),
    ):
        if runs := _of(trials, kind).values():
            seconds = statistics.median(trial.seconds for trial in runs)
            memory = max(trial.memory for trial in runs) / 1e9
            yield f"Median time and peak memory: {what}", f"{seconds:.0f} s, {memory:.1f} GB"


def _against_stock(trials: Trials, sample_weight: float) -> Iterator[Row]:
    kinds = [_of(trials, kind).values() for kind in ("core", "stock-spawn", "stock-workers")]
    if all(kinds):
        ours, sample, workers = (statistics.median(t.seconds for t in runs) for runs in kinds)
        stock = sample * sample_weight + workers
        what = "The core set's time, against stock asv's with its default launch"
        yield what, f"{ours / stock:.3f} of an estimated {stock:.0f} s"
