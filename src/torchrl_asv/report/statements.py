"""How much of an edit was measured, and the lines that were not."""

from collections.abc import Sequence

from msgspec import Struct

from ..support.console import count


class Lines(Struct):
    """Of head."""

    function: str
    file: str
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.file}:{self.first}" + (f"-{self.last}" if self.last > self.first else "")


class ChangedStatement(Lines):
    # A timed case has executed it; or it is a condition that cases showed to change nothing.
    measured: bool


def unexecuted(statements: Sequence[ChangedStatement]) -> list[Lines]:
    """Statements that follow each other are one range. An `else` may stand between them."""
    ranges: list[Lines] = []
    joins = False
    for each in sorted(statements, key=lambda each: (each.file, each.first)):
        if each.measured:
            joins = False
        elif joins and ranges[-1].function == each.function and each.first <= ranges[-1].last + 2:
            ranges[-1].last = max(ranges[-1].last, each.last)
        else:
            ranges.append(Lines(each.function, each.file, each.first, each.last))
            joins = True
    return ranges


def share(statements: Sequence[ChangedStatement]) -> str:
    measured = sum(each.measured for each in statements)
    return f"{measured} of {count(len(statements), 'changed statement')}"
