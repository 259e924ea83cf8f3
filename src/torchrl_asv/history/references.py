"""Times for the history: each is measured beside its series' reference, so that drift cancels."""

import dataclasses
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..builds.builder import Build
from ..engine.sampler import Comparison, Finding
from ..suite.cases import Case
from .record import Cell, Record, value_of

# A case gets pairs until its 95% interval reaches no further than this, within these bounds.
PRECISION = 1.03
FEWEST_PAIRS, MOST_PAIRS = 2, 8


@dataclass(frozen=True)
class Reference:
    """The first Build stored for a series. Its recorded time sets the scale of the whole line."""

    commit: str
    tensordict: str
    seconds: float


class Known:
    """What is stored for one machine and environment, of the cases' present versions."""

    def __init__(self, cases: Sequence[Case], records: Iterable[Record]) -> None:
        self.references: dict[str, Reference] = {}
        # By commit and case: whether it failed.
        self.failed: dict[str, dict[str, bool]] = {}
        self._versions = {case.name: case.benchmark["version"] for case in cases}
        self._newest: dict[str, int] = {}
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        failed = self.failed.setdefault(record.commit, {})
        for name, row, combination in record.cases():
            if row.version != self._versions.get(name):
                continue
            cell, moment = row.cells[combination], row.facts.get("started_at", 0)
            failed[name] = cell.get("result") is None
            reference = cell.get("note", {}).get("reference")
            if reference and moment >= self._newest.get(name, 0):
                self.references[name], self._newest[name] = Reference(*reference), moment


class Levels(Comparison):
    """A comparison that stops at a precision, not at a verdict."""

    def cell(self, finding: Finding, reference: Reference, samples: bool) -> Cell:
        """In asv's columns, whose intervals are of 99%."""
        wide = dataclasses.replace(self.rule, confidence=0.99).judge(finding.pairs, self.pooled())
        raw = statistics.fmean(pair.head for pair in finding.pairs)
        if not (wide.ratio and wide.low and wide.high):  # a timer of the suite's own read zero
            return {"result": raw, "note": {}}
        times = [reference.seconds * pair.head / pair.base for pair in finding.pairs]
        quartiles = statistics.quantiles(times * 2, method="inclusive")
        note = {"reference": dataclasses.astuple(reference), "raw": raw, "pairs": len(times)}
        return {
            "result": reference.seconds * wide.ratio,
            "stats_ci_99_a": reference.seconds * wide.low,
            "stats_ci_99_b": reference.seconds * wide.high,
            "stats_q_25": quartiles[0],
            "stats_q_75": quartiles[2],
            "stats_number": 1,
            "stats_repeat": len(times),
            "samples": times if samples else None,
            "note": note,
        }

    def _judge(self, finding: Finding) -> None:
        count = len(finding.pairs)
        judgement = self.rule.judge(finding.pairs, self.pooled())
        precise = (judgement.high or 1) <= (judgement.ratio or 1) * PRECISION
        costly = finding.out_of_time()
        if self._fixed_pairs:
            enough = count >= self._fixed_pairs
        else:
            enough = count >= MOST_PAIRS or (count >= FEWEST_PAIRS and (precise or costly))
        if enough:
            finding.close()


def anchor(cell: Cell, build: Build, reference: Reference | None) -> None:
    """For a time measured alone: it starts a series, or its Build is that of the `reference`."""
    if not (seconds := value_of(cell)):
        return
    reference = reference or Reference(build.commit.hash, str(build.tensordict), seconds)
    scale = reference.seconds / seconds
    for column in ("stats_ci_99_a", "stats_ci_99_b", "stats_q_25", "stats_q_75"):
        if column in cell:
            cell[column] *= scale
    if "samples" in cell:
        cell["samples"] = [sample * scale for sample in cell["samples"]]
    cell["result"] = reference.seconds
    cell["note"] = {"reference": dataclasses.astuple(reference), "raw": seconds, "pairs": 0}
