"""What each check gave, kept as it ends, and the table of them all."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from tabulate import tabulate

from torchrl_asv.support.atomic import replace_text
from torchrl_asv.support.errors import NO_ANSWER

Outcome = Literal["FAILED", "not run", "passed", "skipped"]
# Each part's checks.
Plan = Mapping[str, Sequence[str]]
MOST_NAMES = 3


class Result(msgspec.Struct, frozen=True, order=True):
    outcome: Outcome = "not run"
    detail: str = ""


@dataclass(frozen=True)
class Results:
    """Any process may add to them."""

    file: Path

    def read(self) -> dict[str, Result]:
        text = self.file.read_bytes() if self.file.exists() else b"{}"
        return msgspec.json.decode(text, type=dict[str, Result])

    def keep(self, check: str, result: Result) -> None:
        replace_text(self.file, msgspec.json.encode(self.read() | {check: result}).decode())

    def open(self, checks: Sequence[str]) -> list[str]:
        """Those that have not run, and then those that failed."""
        known = self.read()
        outcomes = {check: known.get(check, Result()).outcome for check in checks}
        return [c for wanted in ("not run", "FAILED") for c in checks if outcomes[c] == wanted]

    def status(self, plan: Plan) -> int:
        """A part that only skips has shown nothing."""
        known = self.read()
        parts = [{known.get(c, Result()).outcome for c in checks} for checks in plan.values()]
        if any("FAILED" in part for part in parts):
            return 1
        return NO_ANSWER if any("not run" in part or "passed" not in part for part in parts) else 0

    def table(self, plan: Plan) -> str:
        known = self.read()
        tally = Counter(known.get(c, Result()).outcome for checks in plan.values() for c in checks)
        rows = [(part, *row) for part, checks in plan.items() for row in _rows(checks, known)]
        table = tabulate(rows, ["Part", "Result", "Check", "Detail"], "github")
        return f"{table}\n\n{', '.join(f'{n} {word}' for word, n in sorted(tally.items()))}\n"


def _rows(checks: Sequence[str], known: Mapping[str, Result]) -> Iterator[tuple[str, str, str]]:
    """Checks with the same result share a row."""
    groups = defaultdict(list)
    for check in checks:
        groups[known.get(check, Result())].append(check)
    for result, names in sorted(groups.items()):
        named = result.outcome == "FAILED" or len(names) == 1
        what = "; ".join(names[:MOST_NAMES]) if named else f"{len(names)} cases"
        if named and names[MOST_NAMES:]:
            what += f"; {len(names) - MOST_NAMES} more"
        yield result.outcome, what, " ".join(result.detail.replace("|", r"\|").split())
