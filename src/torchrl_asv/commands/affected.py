"""`torchrl-asv affected`: the cases that a comparison would measure, and why."""

import dataclasses
from collections.abc import Sequence

from ..changes.reach import set_up_only, unreached
from ..comparison import sides
from ..engine.context import RunContext
from ..git.revisions import Ends
from ..report import output
from ..report.affected import AffectedReport
from ..selection import own_cases
from ..selection.analyzer import ChangeAnalyzer, on_lines
from ..selection.selection import Selection
from ..selection.sources.tests import Tests
from ..selection.survey import Survey
from ..support.budget import Budget, OutOfTime
from ..support.console import count, say
from ..support.errors import NO_ANSWER, BuildError, Error
from ..support.scratch import temporary_folder

# For building and tracing in all.
SECONDS = 75
LISTED_FUNCTIONS = 10
INTERRUPTED = "it was interrupted"


def affected(
    context: RunContext, base: str | None, head: str, patterns: Sequence[str], as_json: bool
) -> int:
    """It compiles nothing, and waits for no other command."""
    if not all(map(Tests().claims, patterns)):
        raise Error(f"The whole suite is considered anyway. Give -b only as {Tests.prefix}PATH.")
    found: AffectedReport | str = Selection([]).report()
    with output.progress_for(as_json), temporary_folder() as scratch:
        ends = sides.resolve(context, base, head, scratch)
        reader = ChangeAnalyzer(context)
        if not sides.identical(context, ends):
            context = sides.of_their_time(context, ends, "torchrl-asv affected", patterns)
            changed = reader.changed(ends.base, ends.head)
            listed = "".join(f"\n    {name}" for name in changed[:LISTED_FUNCTIONS])
            say(f"{count(len(changed), 'changed function')} in TorchRL{listed}")
            found = _traced(context, ends, patterns)
        if isinstance(found, str):
            report = _preview(reader.preview(ends.base, ends.head), found).report()
            report = dataclasses.replace(report, preview=True)
        else:
            report = found
    output.show(report.as_json() if as_json else report.as_text())
    return NO_ANSWER if found == INTERRUPTED else 0


def _traced(context: RunContext, ends: Ends, patterns: Sequence[str]) -> AffectedReport | str:
    """The choice that a comparison would make, or why it is not known."""
    project = context.project
    if not context.environment.is_installed:
        return "the environment is not installed, which `asv setup` or a first comparison does"
    if project.cache.is_busy:
        return "another command is measuring here"
    try:
        with project.exclusive(), Budget(SECONDS).enforced():
            builds = sides.build_both(context, ends, compiled=False)
            offer = own_cases.with_brought(context, ends.base, builds[1], patterns)
            with ChangeAnalyzer(context).survey(*builds, offer.cases) as survey:
                survey.advance()
            return _report(survey, offer.notes)
    except OutOfTime:
        return f"tracing takes over {SECONDS} s"
    except KeyboardInterrupt:
        return INTERRUPTED
    except BuildError as error:
        return f"a side does not build, or needs its extension to import: {error}"


def _report(survey: Survey, notes: list[str]) -> AffectedReport:
    candidates, selection = survey.candidates, survey.selection
    meeting = {case: candidates.contacts[case] for case in candidates.meeting()}
    missed = unreached(selection.changed, [each.runs for each in meeting.values()])
    left_out = candidates.left_out(selection, meeting)
    return AffectedReport(
        selection.changed,
        missed,
        set_up_only(missed, [each.sets_up for each in meeting.values()]),
        cases={case.name: candidates.because(case) for case in meeting},
        left_out={case.name: selection.left_out[case] for case in left_out},
        traced={case.name: selection.traced[case] for case in candidates.to_check_for_breaks()},
        notes=selection.notes + notes,
        cleared={
            case.name: contact.cleared
            for case, contact in candidates.contacts.items()
            if case in candidates.nominated and contact.cleared
        },
        statements=on_lines(survey.statements, candidates.covered_by(meeting)),
    )


def _preview(selection: Selection, why: str) -> Selection:
    selection.notes.insert(
        0,
        f"This is a preview from stored footprints, since {why}."
        " It leaves out tests, a change of tensordict, and what runs a new function.",
    )
    return selection
