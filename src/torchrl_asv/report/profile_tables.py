"""The tables of `asv profile`: one case's costliest functions, and a ranking over several."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tabulate import tabulate

from ..stats.profiles import Profile
from ..stats.ranking import Cost, ranking
from ..support.console import count
from .render import plain

LISTED_FUNCTIONS, LISTED_OPERATIONS = 15, 5
FUNCTION = "Function, its usual caller and its costliest line"
LONGEST_CODE = 100
# A smaller one would read as 0%.
LEAST_AREA_SHARE = 0.005


def of_case(costs: Sequence[Cost], most: int = LISTED_FUNCTIONS) -> list[str]:
    """It leaves out the columns that would say nothing."""
    shown = costs[:most]
    columns = {"Own work": [f"{cost.working:.1%}" for cost in shown]}
    if any(cost.waiting for cost in shown):
        columns["Waiting"] = [f"{cost.waiting:.1%}" for cost in shown]
    if any(cost.total for cost in shown):
        columns["With callees"] = [f"{cost.total:.1%}" for cost in shown]
    if any(cost.place != "main" for cost in shown):
        columns["In"] = [cost.place for cost in shown]
    return _table(columns, list(map(_function, shown)))


def operations(profile: Profile) -> list[str]:
    ticks = Counter(
        (sample.operation, sample.owner or sample.stack[-1])
        for _, sample in profile.samples()
        if sample.operation and sample.stack
    )
    lines = [
        f"{number / profile.ticks:8.1%}  {plain(f'{operation} at {frame.file}:{frame.line}')}"
        for (operation, frame), number in ticks.most_common(LISTED_OPERATIONS)
    ]
    return ["Tensor operations and other native code:", *lines] if lines else []


def over_all(areas: Mapping[str, Sequence[Sequence[Cost]]], missing: Sequence[str]) -> str:
    """`areas` have the costs of each of their cases. The `missing` cases did not run."""
    cases = sum(map(len, areas.values()))
    lines = ["", f"What to optimise next, by the mean share of the work of {count(cases, 'case')}"]
    if missing:
        lines.append(f"Without those that did not run: {plain(', '.join(missing))}")
    shown = ranking(areas)[:LISTED_FUNCTIONS]
    functions = []
    for ranked in shown:
        shares = [f"{a} {s:.0%}" for a, s in ranked.shares.items() if s >= LEAST_AREA_SHARE]
        where = [f"  in {plain(', '.join(shares))}"] if shares and len(areas) > 1 else []
        functions.append(_function(ranked.cost) + where)
    return "\n".join(
        lines + _table({"Own work": [f"{r.cost.working:.1%}" for r in shown]}, functions)
    )


def _function(cost: Cost) -> list[str]:
    line, caller = cost.costliest_line, cost.usual_caller
    code = line.text if len(line.text) <= LONGEST_CODE else f"{line.text[: LONGEST_CODE - 3]}..."
    name = f"{cost.frame.function}, from {caller}" if caller else cost.frame.function
    return [plain(name), plain(f"  {line.file}:{line.line}  {code}".rstrip())]


def _table(columns: Mapping[str, Sequence[str]], functions: Sequence[Sequence[str]]) -> list[str]:
    if not functions:
        return ["No function of TorchRL or tensordict took any time."]
    cells = {**columns, FUNCTION: ["\n".join(lines) for lines in functions]}
    aligned = [*["right"] * len(columns), "left"]
    return tabulate(cells, "keys", "plain", disable_numparse=True, colalign=aligned).splitlines()
