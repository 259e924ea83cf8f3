"""What a pair of processes is asked to do."""

from dataclasses import dataclass
from enum import Enum, auto

from ..stats.measures import Measure, MeasureSpec, Source
from ..worker.protocol import Condition, Profiled
from .cases import Case

LEAST_SCALE = 30


class Reading(Enum):
    # One call on each side, which shows only that the case runs.
    ONE_CALL = auto()
    VALUE = auto()
    # The value, and what else each side paid.
    COSTS = auto()
    # The value, roughly and in a bounded time.
    GLANCE = auto()
    # What one seeded call gives.
    RESULTS = auto()


@dataclass(frozen=True)
class Task:
    case: Case
    # What its pairs give in place of the case's own value.
    measure: Measure | None = None
    reading: Reading = Reading.VALUE
    # The variant that the base side runs in the case's place.
    baseline: Case | None = None
    # Whether a trace has shown that it starts threads or processes.
    has_workers: bool = False
    # How many times its usual input the measure `large` takes.
    scale: int = LEAST_SCALE

    @property
    def sides(self) -> tuple[Case, Case]:
        """What base and head run."""
        return self.baseline or self.case, self.case

    @property
    def row(self) -> MeasureSpec | None:
        """That of its measure."""
        return self.case.row_of(self.measure) if self.measure else None

    @property
    def unit(self) -> str:
        return self.row.unit if self.row else self.case.benchmark["unit"]

    @property
    def higher_is_better(self) -> bool:
        return self.row.higher_is_better if self.row else self.case.higher_is_better

    @property
    def source(self) -> Source:
        return self.row.source if self.row else Source.LOOP

    @property
    def conditions(self) -> tuple[Condition, ...]:
        if self.reading == Reading.RESULTS:
            return ("seeded",)
        return self.row.conditions if self.row else ()

    @property
    def profiled(self) -> Profiled | None:
        """What a profile must be of to explain it. A script's memory is not that of our process."""
        if self.row and self.row.profiled != "bytes":
            return self.row.profiled
        return "bytes" if self.unit == "bytes" and self.case.module else "calls"

    @property
    def multiprocess(self) -> bool:
        return any(case.multiprocess for case in self.sides)

    @property
    def needs_machine(self) -> bool:
        """Whether no other pair may run beside it."""
        compiles = any(case.compiles for case in self.sides)
        return (
            self.multiprocess
            or self.has_workers
            or (compiles and "no compiler" not in self.conditions)
        )
