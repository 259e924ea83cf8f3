"""What `torchrl-asv list --runs` says."""

from msgspec import Struct

from ..support.console import count
from .render import plain

LISTED_CASES = 20


class Runner(Struct):
    name: str
    # Of the matching functions, the one that it spends most time in, with what that calls.
    function: str
    # 0 where that is under 1% of a call, or in a thread or worker.
    share: float
    set_up_only: bool


class RunnersReport(Struct):
    query: str
    functions: list[str]
    cases: list[Runner]
    near_matches: list[str]


def text(report: RunnersReport) -> str:
    if not report.cases:
        near = f" Near matches: {', '.join(report.near_matches)}." if report.near_matches else ""
        return plain(
            f"No case runs a function like {report.query!r}, by the suite's footprints."
            f" They lack code that is newer than they are.{near}"
        )
    several = len(report.functions) > 1
    what = f"one of {len(report.functions)} matching functions" if several else report.functions[0]
    lines = [f"{count(len(report.cases), 'case')} with {what}, by the share of a call in it:"]
    for case in report.cases[:LISTED_CASES]:
        share = f"{case.share:.0%}" if case.share else "little"
        if case.set_up_only:
            share = "setup"
        lines.append(f"{share:>7}  {case.name}{f'  {case.function}' if several else ''}")
    if left := len(report.cases[LISTED_CASES:]):
        lines.append(f"and {left} more, which --json lists")
    if any(not (case.share or case.set_up_only) for case in report.cases[:LISTED_CASES]):
        lines.append("`little` is under 1%, or an unknown share of a thread or worker.")
    return "\n".join(map(plain, lines))
