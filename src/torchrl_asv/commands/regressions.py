"""`torchrl-asv regressions`: what got slower in the stored history, and whether it still is."""

import contextlib
import json
import sys
from collections import Counter
from typing import Any

from ..history import analysis
from ..history.regressions import Regression, State, by_cause
from ..history.store import Store
from ..project.project import Project
from ..report import regression
from ..report.conclusion import REGRESSION
from ..report.render import plain
from ..support.program import offer


def regressions(project: Project, as_json: bool) -> int:
    store = Store(project.results)
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout), store.locked():
        found = analysis.analyse(project, store)
    analysis.require_results(found, project, store)
    states = Counter(each.state for each in found.regressions)
    if as_json:
        rows = list(map(_as_json, found.regressions))
        text = json.dumps({"format": 1, "regressions": rows, "notes": found.notes}, indent=1)
    else:
        tally = ", ".join(f"{states[state]} {state}" for state in State)
        lines = ["", f"{'Still slow' if states[State.OPEN] else 'No regression is open'}: {tally}."]
        lines += [plain(f"Note: {note}") for note in found.notes]
        for group in by_cause(found.regressions):
            lines += ["", plain(regression.cause(group[0]))]
            lines += [f"  {plain(regression.line(each))}" for each in group]
            lines += [f"  {plain(group[0].command)}"] * (group[0].state == State.OPEN)
        text = "\n".join(lines)
    offer(f"{text}\n", sys.stdout)
    return REGRESSION if states[State.OPEN] else 0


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
