"""All that a comparison has learned of one case. It only grows, and is valid at every moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..engine.sampler import Measurement
from ..report.model import Why
from ..stats.measures import Measure
from ..suite.cases import Case


@dataclass(eq=False)
class Evidence:
    # Its own pairs, which also read its measures.
    own: Measurement
    # The unchanged cases that were timed in its place.
    stood_for_by: Sequence[Case] = ()
    # The fresh pairs of each measure that looked changed.
    fresh: dict[Measure, Measurement] = field(default_factory=dict)
    # Where base cannot run it: a pair with head on both sides.
    on_head: Measurement | None = None
    # The profile of each changed measurement, or why it has none.
    why: dict[Measurement, Why | str] = field(default_factory=dict)

    @property
    def case(self) -> Case:
        return self.own.case
