"""What `torchrl-asv affected` says."""

from dataclasses import dataclass

from ..support.console import count
from . import output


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

    def as_json(self) -> str:
        cases, left_out, traced = (
            [{"name": name, "because": because} for name, because in group.items()]
            for group in (self.cases, self.left_out, self.traced)
        )
        facts = {"changed": self.changed, "unreached": self.unreached, "notes": self.notes}
        groups = {"cases": cases, "left_out": left_out, "traced": traced}
        return output.as_json(
            groups | facts | {"set_up_only": self.set_up_only, "preview": self.preview}
        )

    def as_text(self) -> str:
        changed = count(len(self.changed), "changed function")
        lines = ["", f"{count(len(self.cases), 'case')} would run, for {changed}."]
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
        ):
            if names:
                lines += ["", title, *(f"  {name}" for name in names)]
        return "\n".join(lines)
