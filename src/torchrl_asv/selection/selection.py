"""The cases that the map of footprints nominates for a change, and why."""

from dataclasses import dataclass, field

from ..changes.reach import set_up_only, unreached
from ..report.affected import AffectedReport
from ..suite.cases import Case


@dataclass
class Selection:
    changed: list[str]
    # The cases to measure, and the other affected ones, each with the edits that reach it.
    chosen: dict[Case, list[str]] = field(default_factory=dict)
    left_out: dict[Case, list[str]] = field(default_factory=dict)
    # Of the edits, those that each chosen case was seen to run in its calls, or in `setup` alone.
    runs: dict[Case, list[str]] = field(default_factory=dict)
    sets_up: dict[Case, list[str]] = field(default_factory=dict)
    # Those of the left out that are traced for graph breaks, each with its edits.
    traced: dict[Case, list[str]] = field(default_factory=dict)
    # For each chosen case: the largest share of its time that depends on an edit.
    shares: dict[Case, float] = field(default_factory=dict)
    # Those of the chosen of which it is only not known that the change spares them.
    unsure: set[Case] = field(default_factory=set)
    # Cases whose old footprints may hide that they run an edit.
    doubtful: list[Case] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The changed functions that base lacks.
    added: list[str] = field(default_factory=list)

    @property
    def unreached(self) -> list[str]:
        return unreached(self.changed, self.runs.values())

    def report(self) -> AffectedReport:
        chosen, left_out, traced = (
            {case.name: because for case, because in group.items()}
            for group in (self.chosen, self.left_out, self.traced)
        )
        in_setup = set_up_only(self.unreached, self.sets_up.values())
        return AffectedReport(
            self.changed, self.unreached, in_setup, chosen, left_out, traced, self.notes
        )
