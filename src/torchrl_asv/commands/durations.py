"""`torchrl-asv durations`: records how long cases take, to balance shards."""

from collections.abc import Sequence
from pathlib import Path

from ..report import output, reading
from ..selection import shards
from ..suite.cases import Suite
from ..support.console import count


def durations(suite: Suite, reports: Sequence[Path]) -> None:
    rows = [row for path in reports for row in reading.read(path).cases if row.pairs]
    path, taken = shards.record(suite, [(row.name, row.seconds) for row in rows])
    output.show(f"Recorded {count(taken, 'duration')} in {path}")
