"""All that a comparison has learned of one case. It only grows, and is valid at every moment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..engine.sampler import Measurement
from ..report.model import Why
from ..stats.measures import Measure
from ..suite.cases import Case
from ..suite.tasks import Reading
from .looks import Looks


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
    # Where it was chosen for a much larger input.
    at_size: Looks | None = None
    # The pairs that compare what its calls give.
    results: Measurement | None = None
    # The profile of each changed measurement, or why it has none.
    why: dict[Measurement, Why | str] = field(default_factory=dict)

    @property
    def case(self) -> Case:
        return self.own.case

    @property
    def is_timed(self) -> bool:
        """Whether head's time is known, beside base's or alone."""
        own = (
            self.own.pairs and not self.own.task.measure and self.own.task.reading == Reading.COSTS
        )
        return bool(own or (self.on_head and self.on_head.pairs))


def unused_round(cases: Iterable[Evidence]) -> int:
    """The first round whose processes none of their pairs has had."""
    known = (found for each in cases for found in (each.own, *each.fresh.values()))
    return max((found.next_round for found in known), default=0)


def last_round(cases: Iterable[Evidence]) -> int:
    """Its imports may serve once more."""
    return max(0, unused_round(cases) - 1)
