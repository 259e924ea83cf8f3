"""The commands that the report of a comparison offers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..stats.rule import Verdict
from ..support.console import quoted
from . import measures
from .document import Section, command
from .model import CaseResult, ComparisonReport

LISTED_TESTS = 20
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
    """`leads` has one case for each group of changes."""
    base = report.base.revision
    head = report.head.revision
    searchable = "WORKTREE" not in (base, head) and "_BASE_" not in "".join(report.variables)
    found = []
    for row, measure, _ in measures.unaccepted(report.cases) if searchable else ():
        search = command(report, "asv find", f"{base}..{head} {quoted(row.name)}")
        found.append(f"TORCHRL_ASV_MEASURE={measure} {_one_tensordict(report)}{search}")
    for row in leads:
        name = quoted(row.name)
        found.append(again(report, [row.name], "-e "))
        if row.verdict != Verdict.BROKEN:
            found.append(command(report, "torchrl-asv explain", f"{base} {head} -b {name}"))
        if searchable:
            invert = "--invert " if row.verdict == Verdict.FASTER else ""
            search = command(report, "asv find", f"{invert}{base}..{head} {name}")
            found.append(_one_tensordict(report) + search)
    found += _versus(report)
    if report.unreached and report.tests:
        found.append(again(report, report.tests[:LISTED_TESTS]))
    if close_calls:
        found.append(again(report, dict.fromkeys(r.name for r in close_calls), "-a rounds=64 "))
    return found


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
