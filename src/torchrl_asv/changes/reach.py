"""Which changed functions no case runs."""

from collections.abc import Collection, Iterable


def unreached(changed: Iterable[str], runs: Iterable[Collection[str]]) -> list[str]:
    """The changed functions that are in none of `runs`, which holds each case's functions."""
    reached = set[str]().union(*runs)
    return [name for name in changed if name not in reached]
