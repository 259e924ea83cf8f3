"""What `torchrl-asv explain` and `asv profile` say."""

import pstats
from collections.abc import Sequence
from pathlib import Path

from ..stats.causes import Explanation
from . import document
from .render import plain


def difference(case: str, explanation: Explanation, files: Sequence[Path]) -> str:
    """The whole difference between two profiles of a case, and where they are saved."""
    lines = [
        "",
        plain(case),
        document.counts(explanation.python_calls, explanation.tensor_operations),
    ]
    lines.append("Functions, with the change in their own time as a share of one call on base:")
    lines += [f"  {plain(document.suspect_line(suspect))}" for suspect in explanation.suspects]
    if not explanation.suspects:
        lines.append("  None changed by more than noise.")
    operations = explanation.operations.items()
    if moved := [f"  {name}: {old} to {new}" for name, (old, new) in operations if old != new]:
        lines += ["Tensor operations:", *moved]
    lines += ["Profiles, for pstats or snakeviz:", *(f"  {file}" for file in files)]
    return "\n".join(lines)


def show_profile(path: str) -> None:
    pstats.Stats(path).strip_dirs().sort_stats("cumulative").print_stats()
