"""The commands that the report of a comparison offers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..stats.rule import Verdict
from ..support.console import quoted
from ..support.errors import NO_ANSWER
from . import measures
from .document import Section, command
from .model import CaseResult, ComparisonReport

MOST_COMMANDS, LISTED_TESTS = 2, 20
PUBLISHED = re.compile(r"(nightly-)?\d[\w.]*")
STARTER = """\
from {module} import {name}

class Try:
    def setup(self):
        self.arguments = ...  # what {function} needs

    def time_call(self):
        {function}(*self.arguments)"""


def again(report: ComparisonReport, names: Iterable[str], options: str = "") -> str:
    cases = " ".join(f"-b {quoted(name)}" for name in names)
    return command(
        report, "asv continuous", f"{report.base.revision} {report.head.revision} {options}{cases}"
    )


def commands(
    report: ComparisonReport, leads: Sequence[CaseResult], close_calls: Sequence[CaseResult]
) -> list[str]:
    """The one or two that help most. `leads` has a case for each group of changes, worst first."""
    worse = [row for row in leads if row.verdict != Verdict.FASTER]
    found = _for_change(report, worse[0]) if worse else []
    for row, measure, result in measures.unaccepted(report.cases)[:1]:
        following = _search(report, row.name) or (
            [_explain(report, row.name)] if result.why else []
        )
        found[1:1] = [f"TORCHRL_ASV_MEASURE={measure} {line}" for line in following]
    names = dict.fromkeys(row.name for row in close_calls)
    more_pairs = [again(report, names, "-a rounds=64 ")] if names else []
    if report.exit_status == NO_ANSWER:
        found += more_pairs
    found += _versus(report)
    if report.unreached and report.tests:
        found.append(again(report, report.tests[:LISTED_TESTS]))
    found += more_pairs
    if leads and not worse:
        found += _for_change(report, leads[0])
    return list(dict.fromkeys(found))[:MOST_COMMANDS]


def _for_change(report: ComparisonReport, row: CaseResult) -> list[str]:
    """One that shows what happens, and one that finds the commit."""
    if row.verdict == Verdict.BROKEN:
        return [again(report, [row.name], "-e "), *_search(report, row.name)]
    invert = "--invert " if row.verdict == Verdict.FASTER else ""
    return [_explain(report, row.name), *_search(report, row.name, invert)]


def _explain(report: ComparisonReport, case: str) -> str:
    arguments = f"{report.base.revision} {report.head.revision} -b {quoted(case)}"
    return command(report, "torchrl-asv explain", arguments)


def _search(report: ComparisonReport, case: str, options: str = "") -> list[str]:
    """None where the sides are not the ends of a line of commits."""
    base, head = report.base.revision, report.head.revision
    if "WORKTREE" in (base, head) or "_BASE_" in "".join(report.variables):
        return []
    search = command(report, "asv find", f"{options}{base}..{head} {quoted(case)}")
    return [_one_tensordict(report) + search]


def starter(report: ComparisonReport) -> Iterator[Section]:
    """A scratch file for the first changed function that neither a case nor a test runs."""
    for edit in [name for name in report.without_test if name in (report.unreached or ())][:1]:
        path, _, function = edit.partition("::")
        module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        code = STARTER.format(module=module, name=function.partition(".")[0], function=function)
        run = f"TORCHRL_ASV_EXTRA=try.py {again(report, ['extra.try'])}"
        yield Section("To time it, complete this as try.py", commands=[*code.split("\n"), "", run])


def _one_tensordict(report: ComparisonReport) -> str:
    """A search gives each commit its own, which can undo what the sides showed with one."""
    for side in (report.base, report.head):
        if side.borrows_tensordict and PUBLISHED.fullmatch(side.tensordict or ""):
            return f"TORCHRL_ASV_TENSORDICT={side.tensordict} "
    return ""


def _versus(report: ComparisonReport) -> Iterator[str]:
    """For each new benchmark that has variants. An option is a likelier question than a size."""
    families: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in (row for row in report.cases if row.verdict == Verdict.NEW):
        for name, value in row.parameters.items():
            families[re.split(r"[(\[]", row.name)[0]][name].add(value)
    for family, values in families.items():
        if varied := [name for name in values if len(values[name]) > 1]:
            over = min(varied, key=lambda name: all(map(str.isdecimal, values[name])))
            arguments = f"{report.head.revision} -b {quoted(family)} --over {quoted(over)}"
            yield command(report, "torchrl-asv versus", arguments)
