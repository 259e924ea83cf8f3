"""Times for the history: each is measured beside its series' reference, so that drift cancels."""

import statistics
from collections.abc import Sequence

from asv_runner.statistics import compute_stats

from ..builds.builder import Build
from ..stats.rule import Judgement
from ..stats.samples import Pair
from .cells import Cell, Reference

# That of the intervals in asv's columns.
CONFIDENCE = 0.99


def paired_cell(pairs: Sequence[Pair], judgement: Judgement, reference: Reference) -> Cell:
    raw = statistics.fmean(pair.head for pair in pairs)
    if not (judgement.ratio and judgement.low and judgement.high):  # a suite's own timer read zero
        return Cell(result=raw)
    times = [reference.seconds * pair.head / pair.base for pair in pairs]
    quartiles = statistics.quantiles(times * 2, method="inclusive")
    return Cell(
        result=reference.seconds * judgement.ratio,
        stats_ci_99_a=reference.seconds * judgement.low,
        stats_ci_99_b=reference.seconds * judgement.high,
        stats_q_25=quartiles[0],
        stats_q_75=quartiles[2],
        stats_number=1,
        stats_repeat=len(times),
        samples=times,
        reference=reference,
        raw=raw,
        pairs=len(times),
    )


def unpaired_cell(
    samples: Sequence[float], calls_each: int, build: Build, reference: Reference | None
) -> Cell:
    """For a time measured alone: it starts a series, or its Build is that of the `reference`."""
    if not (raw := statistics.median(samples)):
        return Cell(result=raw)
    reference = reference or Reference(build.commit.hash, str(build.tensordict), raw)
    times = [sample * reference.seconds / raw for sample in samples]
    stats = {f"stats_{name}": v for name, v in compute_stats(times, calls_each)[1].items()}
    return Cell(
        result=reference.seconds, samples=times, reference=reference, raw=raw, pairs=0, **stats
    )
