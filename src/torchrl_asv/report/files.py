"""`.asv/reports/latest.json` and `.md`. They are of the last run, whole, or they are absent."""

import contextlib
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ..project import layout
from ..support.atomic import DRAFT, replace_text
from ..support.program import offer
from . import reading, render
from .document import Section
from .model import ComparisonReport, ErrorReport, Report, Side
from .portable import portable

Sections = Callable[[Any], Sequence[Section]]


def retire() -> None:
    """Move the last report aside, or it would pass for that of a run that gets killed."""
    for path in layout.state_folder("reports").glob("latest.*"):
        if path.suffix != DRAFT:
            path.replace(path.with_stem("previous"))


def present(report: Report, sections: Sections, shown: Sections | None = None) -> int:
    """Save the report and print it, in the view `shown` if there is one. Returns its status."""
    saved = save(report, sections)
    text = render.terminal(report, (shown or sections)(report))
    offer(f"\n{text}\n\nThe report is in {saved} and latest.json.\n", sys.stdout)
    return report.exit_status


def previous_ratios(base: Side, device: str) -> dict[str, float | None]:
    """Those of the run before this one, if it had the same base."""
    with contextlib.suppress(reading.UnusableReportError):
        last = reading.read(layout.state_folder("reports") / "previous.json")
        if isinstance(last, ComparisonReport) and (
            last.base.commit,
            last.base.tensordict,
            last.device,
        ) == (base.commit, base.tensordict, device):
            return {case.name: case.ratio for case in last.cases}
    return {}


def save_error(message: str, search: bool = False) -> None:
    save(ErrorReport(error=message, culprits=() if search else msgspec.UNSET), lambda _: [])


def save(report: Report, sections: Sections) -> Path:
    retire()
    folder, shared = layout.state_folder("reports"), portable(report)
    replace_text(folder / "latest.md", render.markdown(shared, sections(shared)))
    text = json.dumps(msgspec.to_builtins(report), indent=1, allow_nan=False)
    replace_text(folder / "latest.json", f"{text}\n")
    return folder / "latest.md"
