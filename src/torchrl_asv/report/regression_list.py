"""What `torchrl-asv regressions` concludes and says."""

from collections import Counter

from ..history import measures
from ..history.regressions import Regression, State, by_cause
from ..history.timelines import History
from ..stats.findings import FAILS
from ..support.console import count
from ..support.errors import NO_ANSWER
from . import output, regression
from .render import plain


class RegressionList:
    def __init__(self, regressions: list[Regression], history: History, notes: list[str]) -> None:
        doubts = list(measures.doubts(history))
        self.regressions = regressions
        self.notes = notes + doubts
        states = Counter(each.state for each in regressions)
        tally = ", ".join(f"{states[state]} {state}" for state in State)
        if states[State.OPEN]:
            summary, status = f"Still slow: {tally}.", FAILS
        elif obstacle := _obstacle(history):
            summary, status = f"No answer: {obstacle}", NO_ANSWER
        elif doubts:
            summary = f"No answer, because {count(len(doubts), 'measure')} may be worse: {tally}."
            status = NO_ANSWER
        else:
            summary, status = f"No regression is open: {tally}.", 0
        self.summary = summary
        self.exit_status = status

    def as_json(self) -> str:
        rows = list(map(_as_json, self.regressions))
        return output.as_json({"summary": self.summary, "regressions": rows, "notes": self.notes})

    def as_text(self) -> str:
        lines = ["", self.summary, *(f"Note: {note}" for note in self.notes)]
        for group in by_cause(self.regressions):
            lines += ["", plain(regression.cause(group[0]))]
            lines += [f"  {plain(regression.line(each))}" for each in group]
            if group[0].state == State.OPEN:
                lines.append(f"  {group[0].command}")
        return "\n".join(map(plain, lines))


def _obstacle(history: History) -> str | None:
    """Why the stored results cannot tell what is slow now, if they cannot."""
    if not (lines := history.branch_lines):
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


def _as_json(found: Regression) -> dict[str, object]:
    shift = found.shift
    return {
        "case": shift.case,
        **({"measure": shift.measure} if shift.measure else {}),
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
        "confirmed": shift.confirmed,
        "missed_by_selection": found.missed,
        "command": found.command,
    }
