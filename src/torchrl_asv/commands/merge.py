"""`torchrl-asv merge`: one verdict from the reports of a comparison's shards."""

from collections.abc import Sequence
from pathlib import Path

from ..report import comparison, files
from ..report.merge import merge


def merge_shards(paths: Sequence[Path]) -> int:
    report = merge(paths)
    return files.present(report, comparison.sections)
