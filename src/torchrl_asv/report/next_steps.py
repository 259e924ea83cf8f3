"""The commands that the report of a comparison offers."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..stats.measures import Measure
from ..stats.rule import Verdict
from ..support.console import count, quoted
from ..support.errors import NO_ANSWER
from . import findings, measures
from .document import Section, command
from .model import CaseResult, ComparisonReport

MOST_COMMANDS, ROUNDS = 2, 64
# A command names as many cases as fit in so many characters.
LONGEST_CHOICE = 160
PUBLISHED = re.compile(r"(nightly-)?\d[\w.]*")
STARTER = """\
from {module} import {name}

class Try:
    def setup(self):
        self.arguments = ...  # what {function} needs

    def time_call(self):
        {function}(*self.arguments)"""


class Step(NamedTuple):
    purpose: str
    command: str


def fitting(names: Iterable[str]) -> list[str]:
    """The first of them, and those after it that leave the command short."""
    names = list(dict.fromkeys(names))
    lengths = accumulate(len(f" -b {quoted(name)}") for name in names)
    return names[: max(1, sum(length <= LONGEST_CHOICE for length in lengths))]


def again(report: ComparisonReport, names: Iterable[str], options: str = "") -> str:
    cases = " ".join(f"-b {quoted(name)}" for name in fitting(names))
    return command(
        report, "asv continuous", f"{report.base.revision} {report.head.revision} {options}{cases}"
    )


def section(
    report: ComparisonReport, leads: Sequence[CaseResult], undecided: Sequence[CaseResult]
) -> Section:
    """The one or two that help most. `leads` has a case for each group of changes, worst first."""
    worse = [row for row in leads if row.verdict != Verdict.FASTER]
    found = _for_change(report, worse[0]) if worse else []
    for row, measure, result in measures.unaccepted(report.cases)[:1]:
        following = _search(report, row.name) or (
            [_explain(report, row.name)] if result.why else []
        )
        found[1:1] = [Step(why, f"TORCHRL_ASV_MEASURE={measure} {line}") for why, line in following]
    more_pairs = [_more_pairs(report, undecided)] if undecided else []
    if report.exit_status == NO_ANSWER:
        found += more_pairs
    found += _versus(report)
    if report.tests:
        found.append(Step("time more tests that execute the edit", again(report, report.tests)))
    found += more_pairs
    if leads and not worse:
        found += _for_change(report, leads[0])
    steps = list(dict.fromkeys(found))[:MOST_COMMANDS]
    purposes = dict.fromkeys([*_more_time(report, undecided), *(step.purpose for step in steps)])
    return Section(f"Next: {', or '.join(purposes)}", commands=[step.command for step in steps])


def _more_time(report: ComparisonReport, undecided: Sequence[CaseResult]) -> Iterator[str]:
    """Where a run was cut before more cases than a command can name."""
    unrun = [row.name for row in undecided if not row.pairs]
    if len(fitting(unrun)) < len(unrun) and not findings.gaps(report):
        yield f"repeat the run with more time, for the {len(unrun)} cases that it did not reach"


def _more_pairs(report: ComparisonReport, undecided: Sequence[CaseResult]) -> Step:
    """For those that have pairs, if any, with the time that theirs foretell."""
    rows = [row for row in undecided if row.pairs] or list(undecided)
    names = fitting(row.name for row in rows)
    share = f"{len(names)} of " if len(names) < len(rows) else ""
    which = f"{share}the {count(len(rows), 'undecided case')}"
    if not rows[0].pairs:
        return Step(f"run {which}", again(report, names))
    rows = [row for row in rows if row.name in names]
    rounds = max(ROUNDS, 2 * max(row.pairs for row in rows))
    # Each round has fresh processes, which import anew on both sides.
    imports = (row.measures[Measure.IMPORT] for row in rows if Measure.IMPORT in row.measures)
    seconds = max(((each.base or 0) + (each.head or 0) for each in imports), default=0)
    minutes = math.ceil(rounds * (seconds + sum(row.seconds / row.pairs for row in rows)) / 60)
    purpose = f"give {which} more pairs (roughly {minutes} min)"
    return Step(purpose, again(report, names, f"-a rounds={rounds} "))


def _for_change(report: ComparisonReport, row: CaseResult) -> list[Step]:
    """One that shows what happens, and one that finds the commit."""
    if row.verdict == Verdict.BROKEN:
        shown = Step("see the error", again(report, [row.name], "-e "))
        return [shown, *_search(report, row.name)]
    invert = "--invert " if row.verdict == Verdict.FASTER else ""
    return [_explain(report, row.name), *_search(report, row.name, invert)]


def _explain(report: ComparisonReport, case: str) -> Step:
    arguments = f"{report.base.revision} {report.head.revision} -b {quoted(case)}"
    return Step("see the whole profile", command(report, "torchrl-asv explain", arguments))


def _search(report: ComparisonReport, case: str, options: str = "") -> list[Step]:
    """None where the sides are not the ends of a line of commits, or cannot run one script."""
    base, head = report.base.revision, report.head.revision
    if "WORKTREE" in (base, head) or "_BASE_" in "".join(report.variables):
        return []
    if any(row.own_copies for row in report.cases if row.name == case):
        return []
    search = command(report, "asv find", f"{options}{base}..{head} {quoted(case)}")
    return [Step("find the commit", _one_tensordict(report) + search)]


def starter(report: ComparisonReport) -> Iterator[Section]:
    """A scratch file for the first changed function that neither a case nor a test runs."""
    for edit in [name for name in report.without_test if name in (report.unreached or ())][:1]:
        path, _, function = edit.partition("::")
        module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        code = STARTER.format(module=module, name=function.partition(".")[0], function=function)
        run = f"TORCHRL_ASV_EXTRA=try.py {again(report, ['extra.try'])}"
        yield Section(
            "To time what no case or test runs, complete this as try.py",
            commands=[*code.split("\n"), "", run],
            only="markdown" if any(row.pairs for row in report.cases) else None,
            folded=any(row.pairs for row in report.cases),
        )


def _one_tensordict(report: ComparisonReport) -> str:
    """A search gives each commit its own, which can undo what the sides showed with one."""
    for side in (report.base, report.head):
        if side.borrows_tensordict and PUBLISHED.fullmatch(side.tensordict or ""):
            return f"TORCHRL_ASV_TENSORDICT={side.tensordict} "
    return ""


def _versus(report: ComparisonReport) -> Iterator[Step]:
    """For each new benchmark that has variants. An option is a likelier question than a size."""
    families: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in (row for row in report.cases if row.verdict == Verdict.NEW):
        for name, value in row.parameters.items():
            families[re.split(r"[(\[]", row.name)[0]][name].add(value)
    for family, values in families.items():
        if varied := [name for name in values if len(values[name]) > 1]:
            over = min(varied, key=lambda name: all(map(str.isdecimal, values[name])))
            arguments = f"{report.head.revision} -b {quoted(family)} --over {quoted(over)}"
            yield Step("compare the new variants", command(report, "torchrl-asv versus", arguments))
