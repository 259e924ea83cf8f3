"""Adds to a report how each case meets the change, and what is left of that."""

from collections.abc import Sequence

from ..report.model import ComparisonReport, LeftOut
from ..selection import analyzer
from ..selection.survey import Survey
from ..suite.cases import Case
from . import rows
from .by_tests import ByTests
from .evidence import Evidence


def unexecuted(survey: Survey, evidence: Sequence[Evidence]) -> set[int]:
    timed = [each.case for each in evidence if each.is_timed]
    return survey.statements.on_head().keys() - survey.candidates.covered_by(timed)


def add_cases(
    report: ComparisonReport,
    survey: Survey,
    by_tests: ByTests,
    evidence: Sequence[Evidence],
    cases: Sequence[Case],
) -> None:
    """The report has a row for each `evidence`. `cases` are all that could have been chosen."""
    candidates, selection = survey.candidates, survey.selection
    for row, each in zip(report.cases, evidence, strict=True):
        row.because = candidates.because(each.case)
        if contact := candidates.contacts.get(each.case):
            row.runs, row.sets_up = contact.runs, contact.sets_up
        elif each in by_tests.evidence():
            row.because = row.runs = by_tests.functions_of(each.case)
    chosen = {each.case for each in evidence}
    others = [case for case in cases if case not in chosen]
    report.cases += [rows.unaffected(case) for case in others if case.set == "core"]
    if report.shard:
        report.shard.spared = [c.name for c in others if survey.known[0].is_settled(c)]
    report.changed = selection.changed
    report.left_out = [LeftOut(c.name, c.compiles) for c in candidates.left_out(selection, chosen)]


def add_statements(
    report: ComparisonReport, survey: Survey, by_tests: ByTests, evidence: Sequence[Evidence]
) -> None:
    left = unexecuted(survey, evidence) - by_tests.executed()
    report.statements = analyzer.on_lines(
        survey.statements, survey.statements.changed.keys() - left
    )


def add_tests(report: ComparisonReport, by_tests: ByTests) -> None:
    if report.shard and report.shard.number > 1:  # only the first looks for tests
        left = (each.function for each in report.statements or () if not each.measured)
        report.without_test = list(dict.fromkeys(left))
    else:
        report.untested, report.tests = by_tests.untested(), by_tests.offers()
        report.without_test = [each.function for each in report.untested if each.has_no_test]
