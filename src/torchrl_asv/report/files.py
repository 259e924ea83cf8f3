"""`.asv/reports/latest.json` and `.md`. They are of the last run, whole, or they are absent."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ..project import layout
from ..support.atomic import DRAFT, replace_text
from ..support.program import offer
from . import render
from .document import Section
from .model import ErrorReport, Report


def retire() -> None:
    """Move the last report aside, or it would pass for that of a run that gets killed."""
    for path in layout.state_folder("reports").glob("latest.*"):
        if path.suffix != DRAFT:
            path.replace(path.with_stem("previous"))


def present(
    report: Report, sections: Sequence[Section], shown: Sequence[Section] | None = None
) -> int:
    """Save the report and print it, in the view `shown` if there is one. Returns its status."""
    saved = save(report, sections)
    text = render.terminal(report, sections if shown is None else shown)
    offer(f"\n{text}\n\nThe report is in {saved} and latest.json.\n", sys.stdout)
    return report.exit_status


def save_error(message: str, search: bool = False) -> None:
    save(ErrorReport(error=message, culprits=() if search else msgspec.UNSET), [])


def save(report: Report, sections: Sequence[Section]) -> Path:
    retire()
    folder = layout.state_folder("reports")
    replace_text(folder / "latest.md", render.markdown(report, sections))
    text = json.dumps(msgspec.to_builtins(report), indent=1, allow_nan=False)
    replace_text(folder / "latest.json", f"{text}\n")
    return folder / "latest.md"
