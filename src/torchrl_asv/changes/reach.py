"""Which changed functions no case runs."""

from collections.abc import Collection, Iterable


def unreached(changed: Iterable[str], runs: Iterable[Collection[str]]) -> list[str]:
    """The changed functions that are in none of `runs`, which holds each case's functions."""
    reached = set[str]().union(*runs)
    return [name for name in changed if name not in reached]


def set_up_only(unreached: Iterable[str], set_ups: Iterable[Collection[str]]) -> list[str]:
    """Those of the unreached functions that some case runs in its `setup`."""
    reached = set[str]().union(*set_ups)
    return [name for name in unreached if name in reached]
