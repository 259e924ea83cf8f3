"""What things are called in asv's charts, and the links that lead to them."""

from typing import Any
from urllib.parse import quote, urlencode

from ..history.record import Combination
from ..history.timelines import OTHERS, Revision, Timeline

# asv's pages put one string into HTML here and into text there, so no escaping suits both.
_BRACKETS = {ord("<"): "\N{FULLWIDTH LESS-THAN SIGN}", ord(">"): "\N{FULLWIDTH GREATER-THAN SIGN}"}


def inert(value: Any) -> Any:
    """The same data, with look-alikes for the characters that would make its text markup."""
    if isinstance(value, str):
        return value.translate(_BRACKETS)
    if isinstance(value, dict):
        return {inert(key): inert(item) for key, item in value.items()}
    return list(map(inert, value)) if isinstance(value, list | tuple) else value


def chart_name(family: str) -> str:
    """It goes into an attribute too."""
    return inert(family).replace('"', "\N{FULLWIDTH QUOTATION MARK}")


def graph_params(line: Timeline) -> dict[str, str]:
    variables = {f"env-{name}": value for name, value in line.variables.items()}
    times = "paired" if line.paired else "raw"
    fixed = {"machine": line.machine, "branch": line.branch, "times": times}
    return inert(line.versions | variables | fixed)


def environment_label(line: Timeline) -> str:
    """What tells it from its history's other environments: its torch, where that is enough."""
    others = [other.versions for other in (*line.earlier, *line.later)]
    names = [n for n, own in line.versions.items() if any(v.get(n) != own for v in others)]
    if "torch" in names and all(v.get("torch") != line.versions["torch"] for v in others):
        names = ["torch"]
    return ", ".join(f"{name} {line.versions[name]}" for name in names) or line.environment


def case_address(line: Timeline, case: str, at: Revision) -> str:
    return f"#case?{urlencode({'name': case, 'line': line.name, 'at': at.hash[:12]})}"


def line_query(line: Timeline) -> str | None:
    """None for commits that are on no chart."""
    if line.branch == OTHERS:
        return None
    return urlencode(graph_params(line), quote_via=quote)


def chart_query(benchmark: dict[str, Any], combination: Combination) -> str:
    values = zip(benchmark["param_names"], combination, strict=True)
    return urlencode(inert({f"p-{name}": value for name, value in values}), quote_via=quote)
