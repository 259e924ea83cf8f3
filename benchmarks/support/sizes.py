"""A case's size. A comparison sets a larger one, to see a cost that grows faster than the input.

At their usual size these functions return what they are given, so no series depends on them.
"""

_scale = 1
_first: tuple[int, str] | None = None


class Size:
    """A class's `size`. Before `setup` it is 1, and afterwards the first that `sized` gave."""

    def __get__(self, instance: object, owner: type) -> tuple[int, str]:
        return _first or (_scale, "")

    def __set__(self, instance: object, size: tuple[int, str]) -> None:
        global _scale
        _scale = size[0]


def sized(amount: int, what: str) -> int:
    """So many frames, rows, keys or agents; or that many times the case's scale."""
    global _first
    _first = _first or (amount * _scale, what)
    return amount * _scale


def sized_rows(shape: tuple[int, ...]) -> tuple[int, ...]:
    return sized(shape[0], "rows"), *shape[1:]


def warm_ups(calls: int) -> int:
    """A large call is long enough without them."""
    return calls if _scale == 1 else 0
