"""The text of a pull request's comment.

The pull request's code can write the report. So the verdict line and the commands are made anew
from its checked fields, and its text appears only as code spans.
"""

import dataclasses
from pathlib import Path
from typing import Any

from ..report import conclusion as data
from ..report import document, reading, render
from ..report.conclusion import Report

# GitHub counts characters, of which there are never more than bytes.
MOST_BYTES = 65_536
LONGEST_TEXT = 1000


def checked(path: Path, head: str, repository: str) -> Report:
    """The report, fit to show; or one that says why there is no answer."""
    try:
        report = _clipped(reading.read(path))
    except reading.UnusableReportError as error:
        return data.of_error(str(error)[:LONGEST_TEXT])
    if "error" in report:
        return data.of_error(report["error"])
    if "shard" in report:
        return data.of_error("The report is of one shard. Merge the shards first.")
    if report["head"]["commit"] != head:
        return data.of_error(
            f"The report is of {report['head']['commit'][:12]}, and the run of {head[:12]}."
        )
    sides = {
        side: report[side] | {"revision": report[side]["commit"][:12]} for side in ("base", "head")
    }
    if "identical" in report:
        return data.of_identical(sides["base"], sides["head"], report["notes"])
    variables = {"TORCHRL_ASV_DEVICE": "cuda"} if report["device"] == "cuda" else {}
    return data.concluded(report | sides | {"variables": variables, "repository": repository})


def body(report: Report, marker: str, head: str, run_url: str) -> str:
    """Long lists are cut until it fits."""
    sections, notes = document.sections(report), report.get("notes", [])
    longest = max(len(notes), 0, *(len(s.items) + len(s.commands) for s in sections))
    footer = f"Benchmarks of {head[:12]}, from [this run]({run_url})."
    limit = longest
    while True:
        shown = report | {"notes": notes[:limit]}
        text = render.markdown(shown, [_cut(section, limit) for section in sections])
        cut = " Lists are cut short here; the run's report has them whole." * (limit < longest)
        whole = f"{marker}\n{text}\n{footer}{cut}\n".encode(errors="replace")
        if len(whole) <= MOST_BYTES or not limit:
            return whole.decode()
        limit //= 2


def _cut(section: document.Section, limit: int) -> document.Section:
    left_out = len(section.items[limit:])
    items = section.items[:limit] + [document.Item([f"and {left_out} more"])] * bool(left_out)
    return dataclasses.replace(section, items=items, commands=section.commands[:limit])


def _clipped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _clipped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_clipped(item) for item in value]
    return value[:LONGEST_TEXT] if isinstance(value, str) else value
