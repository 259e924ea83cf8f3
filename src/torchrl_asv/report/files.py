"""`.asv/reports/latest.json` and `.md`. They are of the last run, whole, or they are absent."""

import json
from collections.abc import Sequence
from pathlib import Path

from asv.console import log

from ..project import layout
from ..support.atomic import DRAFT, replace_text
from . import conclusion as data
from . import render
from .conclusion import Report
from .document import Section


def retire() -> None:
    """Move the last report aside, or it would pass for that of a run that gets killed."""
    for path in layout.state_folder("reports").glob("latest.*"):
        if path.suffix != DRAFT:
            path.replace(path.with_stem("previous"))


def present(
    report: Report, sections: Sequence[Section], shown: Sequence[Section] | None = None
) -> None:
    """Save the report and print it. `shown` is for a terminal that was asked for another view."""
    saved = save(report, sections)
    log.flush()
    text = render.terminal(report, sections if shown is None else shown)
    print(f"\n{text}\n\nThe report is in {saved} and latest.json.")


def save_error(message: str, rows: str) -> None:
    """`rows` names the list that scripts look for in the report of this command."""
    save(data.of_error(message) | {rows: []}, [])


def save(report: Report, sections: Sequence[Section]) -> Path:
    retire()
    folder = layout.state_folder("reports")
    texts = {
        "md": render.markdown(report, sections),
        "json": json.dumps(report, indent=1, allow_nan=False) + "\n",
    }
    for suffix, text in texts.items():
        replace_text(folder / f"latest.{suffix}", text)
    return folder / "latest.md"
