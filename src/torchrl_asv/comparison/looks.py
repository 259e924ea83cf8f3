"""A case's looks at a large input, and what they leave in doubt."""

from dataclasses import dataclass, field

from ..engine.outcomes import BASE, FailedError, describe
from ..engine.sampler import Measurement
from ..stats.measures import MEASURES, Measure

# Where a side runs out of time or memory, the scale is divided by this, down to that.
STEP_DOWN, LAST_SCALE = 4, 2


@dataclass
class Looks:
    first_scale: int
    # Each has one pair, or its problems.
    made: list[Measurement] = field(default_factory=list)

    @property
    def next_scale(self) -> int:
        """0 once a look has its pair, or no smaller input can help."""
        if not self.made:
            return self.first_scale
        problems, smaller = self.made[-1].problems, self.made[-1].task.scale // STEP_DOWN
        if not problems or smaller < LAST_SCALE:
            return 0
        return smaller if not problems[BASE] or isinstance(problems[BASE], FailedError) else 0

    @property
    def doubt(self) -> str:
        """Why it is not known that head is no slower."""
        for look in self.made:
            if look.problems and not look.problems[BASE]:
                return f"with {look.task.scale} times the input, {describe(look.problems)}"
        return "there was no time to look" if self.next_scale else ""

    @property
    def problem(self) -> str:
        """Why the last look has no pair."""
        problems = self.made[-1].problems if self.made else None
        return describe(problems) if problems else ""

    @property
    def shows_slowdown(self) -> bool:
        row, pairs = MEASURES[Measure.LARGE], [pair for look in self.made for pair in look.pairs]
        return any(row.worsening(pair.base, pair.head) > row.floor for pair in pairs)
