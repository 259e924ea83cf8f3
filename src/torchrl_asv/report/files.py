"""`.asv/reports/latest.json` and `.md`. They are of the last run, whole, or they are absent."""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ..project import layout
from ..support.atomic import replace_text
from ..support.console import escaped
from ..support.live import print_styled
from ..support.program import print_safely
from . import reading, render
from .document import Section
from .model import CaseResult, ComparisonReport, ErrorReport, Report, Side
from .portable import portable

Sections = Callable[[Any], Sequence[Section]]


class _Extent(msgspec.Struct):
    """How much a report of any kind has measured."""

    measurements: int = 0
    cases: list[CaseResult] = []
    rows: list[CaseResult] = []


def retire() -> None:
    """Clear the last report, or it would pass for that of a run that gets killed.

    One with measurements becomes `previous`.
    """
    folder = layout.state_folder("reports")
    worth_keeping = _has_measurements(folder / "latest.json")
    for path in (folder / "latest.md", folder / "latest.json"):
        if worth_keeping and path.exists():
            path.replace(path.with_stem("previous"))
        else:
            path.unlink(missing_ok=True)


def _has_measurements(path: Path) -> bool:
    try:
        report = msgspec.json.decode(path.read_bytes(), type=_Extent)
    except (FileNotFoundError, msgspec.DecodeError):
        return False
    return bool(report.measurements) or any(case.pairs for case in report.cases + report.rows)


def present(report: Report, sections: Sections, shown: Sections | None = None) -> int:
    """Save the report and print it, in the view `shown` if there is one. Returns its status."""
    saved = save(report, sections)
    footer = f"The whole report is in {escaped(_from_shell(saved))} and latest.json."
    lines = [("", ""), *render.styled(report, (shown or sections)(report), footer)]
    if sys.stdout.isatty():
        print_styled(list(render.wrapped(lines, shutil.get_terminal_size().columns)))
    else:
        print_safely("".join(f"{line}\n" for line, _ in lines), sys.stdout)
    return report.exit_status


def _from_shell(path: Path) -> str:
    """With --config, this process has left the folder that the user is in."""
    folder = os.environ.get("PWD", "")
    return str(path.relative_to(folder) if folder and path.is_relative_to(folder) else path)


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
