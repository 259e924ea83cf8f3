"""The functions that a line of commits has edited."""

import itertools
from collections.abc import Iterable

from .source import Source, split


def edited_functions(sources: Iterable[Source]) -> set[str]:
    """Oldest first. They are named as in the last. To move a function is not to edit it."""
    edited: set[str] = set()
    for old, new in itertools.pairwise(sources):
        paths = [
            path
            for path in old.files.keys() | new.files.keys()
            if getattr(old.files.get(path), "id", None) != getattr(new.files.get(path), "id", None)
        ]
        before, after = (
            {f"{p}::{n}": f.digest for p in paths for n, f in source.module(p).functions.items()}
            for source in (old, new)
        )
        left = {(split(name)[1], before[name]): name for name in before.keys() - after.keys()}
        for name, digest in after.items():
            origin = name if before.get(name) == digest else left.get((split(name)[1], digest))
            if origin is None or origin in edited:
                edited.add(name)
        edited -= before.keys() - after.keys()
    return edited
