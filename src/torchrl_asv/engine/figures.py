"""A script may print `900 ms` on one side and `1.8 s` on the other. Such figures are no pair."""

from collections.abc import Sequence

from .outcomes import FailedError


def of_two_units(units: Sequence[str | None]) -> FailedError | None:
    """The fault, if the sides' units differ. That of a side without a value is None."""
    if None in units or len(set(units)) < 2:
        return None
    old, new = (unit or "no unit" for unit in units)
    return FailedError(
        f"its figure is in {old} on one side and in {new} on the other."
        " Let the script print it in one unit, whatever its size"
    )
