"""What `torchrl-asv affected` says."""

from dataclasses import dataclass, field

import msgspec

from ..support.console import count
from . import output
from .statements import ChangedStatement, share, unexecuted


@dataclass(frozen=True)
class AffectedReport:
    changed: list[str]
    unreached: list[str]
    set_up_only: list[str]
    # The cases that would run, and the other affected ones, each with the edits that reach it.
    cases: dict[str, list[str]]
    left_out: dict[str, list[str]]
    # Those of the left out that are traced for graph breaks.
    traced: dict[str, list[str]]
    notes: list[str]
    # Nothing was traced, so the footprints may be of other commits.
    preview: bool = False
    # The nominated cases that need no timing, each with why.
    cleared: dict[str, str] = field(default_factory=dict)
    statements: list[ChangedStatement] = field(default_factory=list)

    def as_json(self) -> str:
        cases, left_out, traced = (
            [{"name": name, "because": because} for name, because in group.items()]
            for group in (self.cases, self.left_out, self.traced)
        )
        facts = {"changed": self.changed, "unreached": self.unreached, "notes": self.notes}
        groups = {"cases": cases, "left_out": left_out, "traced": traced}
        more = {
            "set_up_only": self.set_up_only,
            "preview": self.preview,
            "cleared": [{"name": name, "cleared": why} for name, why in self.cleared.items()],
            "unexecuted": None
            if self.preview
            else msgspec.to_builtins(unexecuted(self.statements)),
        }
        return output.as_json(groups | facts | more)

    def as_text(self) -> str:
        changed = count(len(self.changed), "changed function")
        lines = ["", f"{count(len(self.cases), 'case')} would run, for {changed}."]
        if self.statements:
            lines.append(f"They execute {share(self.statements)}.")
        if self.cleared:
            lines.append(f"Cleared by their traces: {count(len(self.cleared), 'case')}")
        lines += [f"Note: {note}" for note in self.notes]
        for name in self.changed:
            if cases := [f"  {case}" for case, because in self.cases.items() if name in because]:
                lines += ["", name, *cases]
            if more := sum(name in because for because in self.left_out.values()):
                lines.append(f"  Also affected, and left out: {count(more, 'case')}")
        for title, names in (
            ("Traced for graph breaks, without the compiler:", list(self.traced)),
            ("Run only in setup:", self.set_up_only),
            ("No case runs:", [name for name in self.unreached if name not in self.set_up_only]),
            ("No case executes:", list(map(str, unexecuted(self.statements)))),
        ):
            if names:
                lines += ["", title, *(f"  {name}" for name in names)]
        return "\n".join(lines)
