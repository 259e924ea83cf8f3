"""`torchrl-asv regressions`: what got slower in the stored history, and whether it still is."""

import contextlib
import json
import sys
from collections import Counter
from typing import Any

from ..history import analysis
from ..history.regressions import Regression, State, by_cause
from ..history.store import Store
from ..history.timelines import History
from ..project.project import Project
from ..report import regression
from ..report.conclusion import REGRESSION
from ..report.render import plain
from ..support.errors import NO_ANSWER
from ..support.program import offer


def regressions(project: Project, as_json: bool) -> int:
    store = Store(project.results)
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout), store.locked():
        found = analysis.analyse(project, store)
    analysis.require_results(found, project, store)
    states = Counter(each.state for each in found.regressions)
    tally = ", ".join(f"{states[state]} {state}" for state in State)
    if states[State.OPEN]:
        summary, status = f"Still slow: {tally}.", REGRESSION
    elif obstacle := _obstacle(found.history):
        summary, status = f"No answer: {obstacle}", NO_ANSWER
    else:
        summary, status = f"No regression is open: {tally}.", 0
    if as_json:
        rows = list(map(_as_json, found.regressions))
        facts = {"summary": summary, "regressions": rows, "notes": found.notes}
        text = json.dumps({"format": 1, **facts}, indent=1)
    else:
        lines = ["", plain(summary)]
        lines += [plain(f"Note: {note}") for note in found.notes]
        for group in by_cause(found.regressions):
            lines += ["", plain(regression.cause(group[0]))]
            lines += [f"  {plain(regression.line(each))}" for each in group]
            lines += [f"  {plain(group[0].command)}"] * (group[0].state == State.OPEN)
        text = "\n".join(lines)
    offer(f"{text}\n", sys.stdout)
    return status


def _obstacle(history: History) -> str | None:
    """Why the stored results cannot tell what is slow now, if they cannot."""
    lines = [line for line in history.lines if line.branch in history.branches]
    if not lines:
        return (
            f"no stored result is of a commit on {' or '.join(history.branches)}."
            " `asv run` stores some, and `branches` in asv.conf.json names the branches."
        )
    newest = max((line.revisions[-1] for line in lines), key=lambda revision: revision.order)
    latest = (points[-1] for line in lines for points in line.series.values())
    if not any(point.revision == newest and point.value is not None for point in latest):
        return (
            f"no case of the present suite has a value at {newest.hash[:8]}, the newest measured"
            f" commit. `asv show {newest.hash[:8]}` gives the reasons."
        )
    return None


def _as_json(found: Regression) -> dict[str, Any]:
    shift = found.shift
    return {
        "case": shift.case,
        "ratio": shift.ratio,
        "commits": found.commits,
        "kind": shift.kind,
        "state": found.state,
        "before": shift.before.value,
        "after": shift.after.value,
        "machine": shift.line.machine,
        "environment": shift.line.environment,
        "branch": shift.line.branch,
        "recovered_at": found.recovery and found.recovery.revision.hash,
        "acceptance": found.acceptance and str(found.acceptance),
        "confirmed": found.confirmed,
        "missed_by_selection": found.missed,
        "command": found.command,
    }
