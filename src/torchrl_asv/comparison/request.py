"""What a user asks of a comparison, and the stopping policy that this means."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from ..engine import policies
from ..stats import rule
from ..stats.rule import Rule
from ..suite.cases import Case
from ..support.errors import Error


@dataclass(frozen=True)
class Request:
    base: str | None
    head: str
    patterns: Sequence[str] = ()
    factor: float | None = None
    pairs: int | None = None
    quick: bool = False
    machine: str | None = None
    show_output: bool = False
    samples: bool = True
    by_name: bool = False
    expand: bool = False

    def __post_init__(self) -> None:
        if self.factor is not None and not 1 <= self.factor < 1e9:
            raise Error(
                f"--factor is {self.factor}. Give 1 or more: 1.1 ignores changes below 10%."
            )
        if self.pairs is not None and self.pairs < rule.PAIRS_FOR_CHANGE:
            raise Error(
                f"-a rounds={self.pairs} is too few process pairs to prove a change."
                f" Give {rule.PAIRS_FOR_CHANGE} or more, or leave it out."
            )

    def policy(
        self,
        cases: int,
        edits: Sequence[Set[Case]] = (),
    ) -> policies.UntilCount:
        """When a case has enough pairs. `cases` counts those of all shards."""
        floor = self.factor or rule.DEFAULT_FLOOR
        margin = self.factor or rule.DEFAULT_MARGIN
        if self.pairs or self.quick:
            judge = policies.Judge(Rule(cases, floor, margin, looks=1))
            return policies.UntilCount(judge, 1 if self.quick else self.pairs or 1)
        judge = policies.Judge(Rule(cases, floor, margin))
        return policies.UntilDecided(judge, insists=True, asks_if_slower=True, edits=edits)
