"""A comparison in one sentence: what changed, by how much and why, and how much was measured.

It is Markdown, in which users' text stays text.
"""

from collections.abc import Sequence

from msgspec import UNSET

from ..stats.findings import FAILS, PASSES, State, too_many_close_calls, unanswered_edits
from ..stats.measures import Measure
from ..stats.rule import Verdict
from ..support.console import count
from . import cases, findings, measures, statements, wording
from .document import Code, Prose, Text, edited, joined, values
from .model import CaseResult, Change, ComparisonReport, MeasureResult, Why
from .render import marked
from .wording import are

Rows = Sequence[CaseResult]

LONGEST_NAME = 200
# Counted work is given as the cause where it has moved by this factor.
MORE_WORK = 1.1


def of(report: ComparisonReport) -> str:
    rows = report.chosen
    if report.exit_status == FAILS:
        clauses = [*_faults(rows), gain_with_other_results(rows)]
    elif report.exit_status != PASSES:
        clauses = [[_no_answer(report)], gain_with_other_results(rows)]
    elif findings.has_nothing_to_compare(report):
        clauses = [[_nothing_to_measure(report)]]
    else:
        clauses = [_gain(rows), [_assurance(report)], _small_slowdown(rows)]
    text = marked(joined([*clauses, [_extent(report)]]))
    remarks = findings.gaps(report)
    if flaky := sum(row.flaky for row in rows):
        remarks.append(f"{flaky} flaky")
    if scripts := sum(row.own_copies for row in rows):
        remarks.append(f"the sides ran different copies of {count(scripts, 'script')}")
    return text[:1].upper() + text[1:] + (f" ({', '.join(remarks)})." if remarks else ".")


def short(text: str) -> Code:
    return Code(text if len(text) <= LONGEST_NAME else f"{text[:LONGEST_NAME]}…")


def _faults(rows: Rows) -> list[Text]:
    """The worst, and how many more cases fail the check."""
    broken = [row for row in rows if row.finding == State.BROKEN]
    worse = [row for row in rows if row.finding == State.WORSE]
    lead: Text
    if broken:
        lead = ["Broken: ", short(broken[0].name), " runs on base, but not on head"]
    elif worse:
        lead = ["Regression: ", *_changed(max(worse, key=cases.extent))]
    else:
        lead = ["Regression: ", *_changed_measure(*measures.unaccepted(rows)[0])]
    more = sum(row.finding in (State.BROKEN, State.WORSE) or row.costlier for row in rows) - 1
    kind = "broken or worse" if broken[1:] else "worse"
    return [lead, [f"{count(more, 'more case')} {are(more)} {kind}" if more else ""]]


def _changed(row: CaseResult, with_cause: bool = True) -> Text:
    text = [short(row.name), f" {wording.predicate(row)}"]
    if row.in_function:
        test = row.name.rpartition("@")[0].rpartition("::")[2]
        text = [
            short(row.in_function.function.rpartition("::")[2]),
            text[1],
            " in the test ",
            short(test),
        ]
    if not row.ratio and row.head is not None:
        text += [" (", *values(row.unit, row.base, row.head), ")"]
    return [*text, *(_cause(row, row) if with_cause else [])]


def _changed_measure(
    row: CaseResult, measure: Measure, result: MeasureResult, with_cause: bool = True
) -> Text:
    if measure == Measure.LARGE and row.size:
        text = [short(row.name), f" {wording.predicate(row)}", *measures.sizes(row, result)]
    elif result.worse:
        phrase = "".join(measures.statement(row, measure, result))
        text = ["in ", short(row.name), f", {phrase[:1].lower()}{phrase[1:]}"]
    else:
        both = values(result.unit, result.base, result.head)
        text = [f"`{measure}` of ", short(row.name), " goes from ", *both]
    if with_cause and result.causes:
        return [*text, " (", Prose(short(result.causes[0])), ")"]
    return [*text, *(_cause(row, result) if with_cause else [])]


def _cause(row: CaseResult, change: Change) -> Text:
    """A function that holds most of the change; or else the counted work, and the edit."""
    moved = (change.judgement.as_cost().ratio or 1) - 1
    text: Text = []
    if (why := change.why) and moved:
        extra = (change.head or 0) - (change.base or 0)
        for suspect in why.functions:
            share = suspect.bytes / extra if suspect.bytes and extra else suspect.share / moved
            if share > 0.5:
                return [", mostly in ", short(suspect.function)]
        text = _work(why, rises=moved > 0)
    if row.because and not row.in_function:
        name, more = edited(row.because)
        return [*text, ", after the edit of ", short(name), more]
    return text


def _work(why: Why, rises: bool) -> Text:
    work = {"tensor operations": why.tensor_operations, "Python calls": why.python_calls}
    for what, (old, new) in ((what, both) for what, both in work.items() if both and both[0]):
        if new > old * MORE_WORK if rises else old > new * MORE_WORK:
            return [f", with {new:,.0f} {what} in place of {old:,.0f}"]
    return []


def _gain(rows: Rows) -> Text:
    if doubtful := gain_with_other_results(rows):
        return ["Check the results: ", *doubtful]
    if not (best := _best(rows, with_cause=True)):
        return []
    more = sum(row.verdict == Verdict.FASTER for row in rows) - 1
    others = f"; {count(more, 'more case')} {are(more)} better" if more > 0 else ""
    return ["Improvement: ", *best[1], others]


def _best(rows: Rows, with_cause: bool) -> tuple[CaseResult, Text] | None:
    if faster := [row for row in rows if row.verdict == Verdict.FASTER]:
        best = max(faster, key=cases.extent)
        return best, _changed(best, with_cause)
    cheaper = (found for found in measures.each_of(rows) if found[2].better)
    return next(((found[0], _changed_measure(*found, with_cause)) for found in cheaper), None)


def gain_with_other_results(rows: Rows) -> Text:
    """It may be quick because it no longer does its work."""
    best = _best([row for row in rows if cases.is_doubtful_gain(row)], with_cause=False)
    return [*best[1], *other_results(best[0])] if best else []


def other_results(row: CaseResult, link: str = ", but ") -> Text:
    return [f"{link}its results differ (", Prose(short(row.results_reason)), ")"]


def _assurance(report: ComparisonReport) -> str:
    """Tests have tiny inputs and a wider limit, so the margin is claimed for the cases alone."""
    rows = report.chosen
    if accepted := sum(each.state == State.ACCEPTED for each in findings.of_rows(rows)):
        return f"only accepted slowdowns ({accepted})"
    measured = [row for row in rows if row.pairs and not row.stood_for_by]
    tests = sum(bool(row.in_function) for row in measured)
    in_tests = f"no large slowdown in {count(tests, 'test')} with tiny inputs"
    if not (timed := len(measured) - tests):
        return (
            in_tests if tests else "no graph breaks or recompiles are added, and nothing is timed"
        )
    missed_all = report.statements and not any(each.measured for each in report.statements)
    if missed_all and report.changed is UNSET:
        return "these cases are no slower, but execute no changed statement"
    text = (
        f"nothing is slower by {100 * (report.margin - 1):.3g}% or more in {count(timed, 'case')}"
    )
    if unknown := sum(row.unknown for row in rows):
        text = f"no slowdown found in {count(timed, 'case')}, of which {unknown} {are(unknown)}"
        text += " too close to call"
    return f"{text}, and {in_tests}" if tests else text


def _small_slowdown(rows: Rows) -> Text:
    small = [row for row in rows if row.verdict == Verdict.SLOWER and wording.is_within(row)]
    if not small:
        return []
    return [*_changed(max(small, key=cases.extent), with_cause=False), ", too little to fail"]


def _extent(report: ComparisonReport) -> str:
    """How much of the change the verdict is about."""
    if not any(row.pairs or row.head for row in report.chosen):
        return ""
    parts, known = [], report.statements or []
    if known:
        parts.append(f"this covers {statements.share(known)}")
    if in_setup := len(report.set_up_only):
        parts.append(f"{count(in_setup, 'changed function')} ran only in setup")
    missed = len(report.unreached or ()) - in_setup
    if report.changed and missed and all(each.measured for each in known):
        parts.append(f"no case ran {missed} of {count(len(report.changed), 'changed function')}")
    return ", and ".join(parts)


def _no_answer(report: ComparisonReport) -> str:
    rows = report.chosen
    if findings.gaps(report):
        return "No answer: the run is not complete"
    if report.quick:
        ran = sum(row.verdict == Verdict.UNDECIDED for row in rows)
        share = f"{ran} of {count(len(rows), 'case')}"
        return f"No verdict on speed, because of --quick: {share} ran on both sides"
    return f"No answer, because {doubt(rows, report.margin)}"


def doubt(rows: Rows, margin: float) -> str:
    """The first reason why these rows are no answer."""
    found = list(findings.of_rows(rows))
    alarming = sum(row.unknown and row.judgement.alarming(margin) for row in rows)
    doubtful = sum(each.state == State.OPEN for each in found if each.measure)
    failed = sum(row.verdict == Verdict.FAILED for row in rows)
    unfinished = sum(each.state == State.OPEN for each in found if not each.measure)
    close = sum(each.state == State.CLOSE_CALL for each in found if not each.measure)
    edits = count(len(unanswered_edits(found)), "changed function")
    total = count(len(rows), "case")
    reasons = (
        (alarming, f"{count(alarming, 'case')} may be slower"),
        (doubtful, f"{count(doubtful, 'measure')} may be worse"),
        (any(row.machine_fault for row in rows), "of a fault of the machine"),
        (failed, f"{count(failed, 'case')} failed"),
        (unfinished, f"{unfinished} of {total} did not finish"),
        (too_many_close_calls(found), f"{close} of {total} {are(close)} too close to call"),
        (unanswered_edits(found), f"the cases of {edits} are too close to call"),
        (any(row.verdict == Verdict.NEW for row in rows), "base can run none of the cases"),
    )
    return next((reason for holds, reason in reasons if holds), "nothing was measured")


def _nothing_to_measure(report: ComparisonReport) -> str:
    if report.shard and any(report.shard.plan):
        return "This shard has no case to measure"
    if new := sum(row.verdict == Verdict.NEW for row in report.cases):
        return f"Nothing to compare: base cannot run the {count(new, 'new case')}"
    if not report.changed:
        return "No case runs the changed code: no function differs, so nothing was measured"
    if report.statements and all(each.measured for each in report.statements):
        return "Nothing to time: only conditions changed, which cost nothing and decide as before"
    changed = count(len(report.changed), "changed function")
    return f"No case runs the changed code, so nothing is known of the speed of {changed}"
