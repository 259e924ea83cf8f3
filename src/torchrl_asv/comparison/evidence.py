"""All that a comparison has learned of one case. It only grows, and is valid at every moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..engine.sampler import Measurement
from ..report.model import Why
from ..stats.measures import Measure
from ..suite.cases import Case
from ..suite.tasks import Reading


@dataclass(eq=False)
class Evidence:
    # Its own pairs, which also read its measures.
    own: Measurement
    # Why its trace shows that it needs no pairs.
    cleared: str = ""
    # The unchanged cases that were timed in its place.
    stood_for_by: Sequence[Case] = ()
    # The fresh pairs of each measure that looked changed.
    fresh: dict[Measure, Measurement] = field(default_factory=dict)
    # Where base cannot run it: a pair with head on both sides.
    on_head: Measurement | None = None
    # The last look at a large input; and why it is not known that head is no slower there.
    at_size: Measurement | None = None
    doubt_at_size: str = ""
    # The pairs that compare what its calls give.
    results: Measurement | None = None
    # The profile of each changed measurement, or why it has none.
    why: dict[Measurement, Why | str] = field(default_factory=dict)

    @property
    def case(self) -> Case:
        return self.own.case

    @property
    def last_round(self) -> int:
        """Its imports may serve once more."""
        return max(1, *(each.next_round for each in (self.own, *self.fresh.values()))) - 1

    @property
    def is_timed(self) -> bool:
        """Whether head's time is known, beside base's or alone."""
        own = (
            self.own.pairs and not self.own.task.measure and self.own.task.reading == Reading.COSTS
        )
        return bool(own or (self.on_head and self.on_head.pairs))
