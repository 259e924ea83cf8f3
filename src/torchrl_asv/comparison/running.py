"""The steps of a comparison may be cut short at any point. What they have learned stays."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..support.budget import Budget, OutOfTime
from ..support.errors import Error

# A block cannot be skipped, so one whose budget has run out before gets this long.
LEAST_SECONDS = 0.2


@contextlib.contextmanager
def preparing(budget: Budget) -> Iterator[None]:
    """For the work before the first pair."""
    try:
        with budget.enforced():
            yield
    except OutOfTime:
        raise Error(
            f"TORCHRL_ASV_BUDGET, {budget.seconds:g} s, ran out before any case was measured."
            " What is built and traced is kept, so run it again, or raise the budget."
        ) from None


@dataclass
class Ending:
    interrupted: bool = False
    notes: list[str] = field(default_factory=list)

    @contextlib.contextmanager
    def within(self, budget: Budget) -> Iterator[None]:
        """The budget's end and Ctrl-C end the block, and are noted here."""
        try:
            with Budget(max(budget.left, LEAST_SECONDS)).enforced():
                yield
        except OutOfTime:
            self.notes.append(f"TORCHRL_ASV_BUDGET, {budget.seconds:g} s, ran out.")
        except KeyboardInterrupt:
            self.interrupted = True
