"""Whether a change is broad: a quick look, where choosing its cases may take minutes."""

from collections.abc import Mapping, Sequence

from ..changes.source import Source
from ..suite.cases import Case
from .footprints import Footprint

# A few edits are soon traced, even if every case runs them.
MANY_EDITS = 25


def edited(base: Source, head: Source) -> set[str]:
    """Base's functions whose text head has nowhere. It reads only the files that differ."""
    old, new = ({path: file.id for path, file in each.files.items()} for each in (base, head))
    paths = {path for path, _ in old.items() ^ new.items()}
    kept = {(n, f.digest) for path in paths for n, f in head.module(path).functions.items()}
    return {
        f"{path}::{name}"
        for path in paths
        for name, function in base.module(path).functions.items()
        if (name, function.digest) not in kept
    }


def reach_most(
    functions: set[str], cases: Sequence[Case], guides: Sequence[Mapping[str, Footprint]]
) -> bool:
    """Whether many of them run, and most cases run some. Without footprints, that may be so."""
    known = [next((g[c.name] for g in guides if c.name in g), None) for c in cases]
    hits = [functions & footprint.functions for footprint in known if footprint]
    are_many = len(set[str]().union(*hits)) >= MANY_EDITS
    return not hits or (are_many and 2 * sum(map(bool, hits)) > len(hits))
