"""What `torchrl-asv coverage` says, of classes or of edited functions."""

import dataclasses
from collections import Counter, defaultdict
from dataclasses import dataclass

import msgspec
from tabulate import tabulate

from . import output
from .statements import ChangedStatement, share, unexecuted

NOT_YET = "Not yet"
LISTED_FILES = 30


@dataclass(frozen=True)
class CoveredClass:
    # Dotted, by the module that defines it.
    name: str
    cases: list[str]
    # Why it has no case.
    left_out: str | None
    set_up_only: bool


@dataclass(frozen=True)
class ClassCoverage:
    classes: list[CoveredClass]
    untraced: list[str]

    def as_json(self) -> str:
        return output.as_json(dataclasses.asdict(self))

    def as_text(self) -> str:
        by_package = defaultdict(list)
        for class_ in self.classes:
            by_package[class_.name.split(".")[1]].append(class_)
        rows = []
        for package, classes in [*sorted(by_package.items()), ("All", self.classes)]:
            covered = sum(class_.left_out is None for class_ in classes)
            not_yet = sum(class_.left_out == NOT_YET for class_ in classes)
            in_setup = sum(class_.set_up_only for class_ in classes)
            rows.append((package, covered, not_yet, len(classes) - covered - not_yet, in_setup))
        reasons = Counter(c.left_out for c in self.classes if c.left_out not in (None, NOT_YET))
        waiting = [class_.name for class_ in self.classes if class_.left_out == NOT_YET]
        parts = [
            tabulate(
                rows, ["Package", "Run by a case", NOT_YET, "Left out", "Of those, only in setup"]
            ),
            tabulate(reasons.most_common(), ["Left out", "Classes"]),
            "\n  ".join([f"{NOT_YET}:", *waiting]),
        ]
        return "\n" + "\n\n".join(parts)


@dataclass(frozen=True)
class EditCoverage:
    changed: list[str]
    unreached: list[str]
    set_up_only: list[str]
    untraced: list[str]
    # Those in which the range's ends differ.
    statements: list[ChangedStatement]

    def as_json(self) -> str:
        facts = msgspec.to_builtins(self) | {
            "unexecuted": msgspec.to_builtins(unexecuted(self.statements))
        }
        return output.as_json(facts)

    def as_text(self) -> str:
        edited = Counter(map(_package, self.changed))
        missed = Counter(map(_package, self.unreached))
        rows = [(name, total, total - missed[name]) for name, total in sorted(edited.items())]
        rows.append(("All", len(self.changed), len(self.changed) - len(self.unreached)))
        shares = [(name, total, run, f"{run / max(total, 1):.0%}") for name, total, run in rows]
        files = Counter(name.partition("::")[0] for name in self.unreached)
        parts = [
            tabulate(shares, ["Package", "Edited functions", "Run by a case", "Share"]),
            f"Cases execute {share(self.statements)}.",
            f"Run only in setup, and not counted: {len(self.set_up_only)}",
            tabulate(files.most_common(LISTED_FILES), ["File", "Run by no case"]),
        ]
        return "\n" + "\n\n".join(parts)


def _package(function: str) -> str:
    return function.partition("::")[0].split("/")[1]
