"""A regression of the history in words, for the terminal, the site, the feed and an issue."""

from urllib.parse import urlencode

from ..history.regressions import Regression, Shift
from ..support.console import count
from .document import Code, Text, values


def cause(found: Regression) -> Text:
    (old, new), commits = found.shift.span, len(found.commits)
    if commits == 1:
        return [f"{new.hash[:8]} ", Code(new.subject)]
    how = "A drift over" if found.shift.kind == "drift" else "Within"
    return [f"{how} {count(commits, 'commit')}, {old.hash[:8]}..{new.hash[:8]}"]


def address(shift: Shift) -> str:
    """Of its case's page, within the site, at its commit."""
    state = {"name": shift.case, "line": shift.line.name, "at": shift.span[1].hash[:12]}
    return f"#case?{urlencode(state)}"


def size(found: Regression) -> str:
    """It goes into titles as it is, so it has a unit only if that is a plain word."""
    shift = found.shift
    if shift.ratio:
        return f"{shift.ratio:.3f}x"
    both = values(shift.unit, shift.before.value, shift.after.value)
    return "".join(piece for piece in both if not isinstance(piece, Code)).rstrip()


def line(found: Regression) -> Text:
    case, machine = Code(found.shift.case), Code(found.shift.line.machine)
    return [f"{size(found)} ", case, " on ", machine, f", {found.state}", *remarks(found)]


def remarks(found: Regression) -> Text:
    parts: list[str] = [f" at {found.recovery.revision.hash[:8]}"] if found.recovery else []
    if found.acceptance:
        joint = "; accepted " if found.recovery else " "
        parts += [joint if found.accepted else "; accepted only ", Code(found.acceptance)]
    if found.shift.measure:
        parts.append(f"; in its measure {found.shift.measure}")
    if found.shift.confirmed:
        parts.append("; confirmed by fresh pairs")
    if found.missed:
        parts.append("; found by the audit, and missed by selection")
    return parts
