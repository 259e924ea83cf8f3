"""`.asv/reports/latest.json` and `.md`. They are of the last run, whole, or they are absent."""

import json
from pathlib import Path

from .. import layout
from . import document, render
from .data import Report


def retire() -> None:
    """Move the last report aside, or it would pass for that of a run that gets killed."""
    for path in layout.state_folder("reports").glob("latest.*"):
        path.replace(path.with_stem("previous"))


def save(report: Report) -> Path:
    retire()
    folder = layout.state_folder("reports")
    texts = {
        "md": render.markdown(report, document.sections(report)),
        "json": json.dumps(report, indent=1, allow_nan=False) + "\n",
    }
    for suffix, text in texts.items():
        draft = folder / f"draft.{suffix}"
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(draft.with_stem("latest"))
    return folder / "latest.md"
