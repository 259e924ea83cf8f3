"""`torchrl-asv affected`: the cases that a comparison would measure, and why."""

import dataclasses
from collections.abc import Sequence

from ..comparison import sides
from ..engine.context import RunContext
from ..git.revisions import Ends
from ..report import output
from ..selection import analyzer
from ..selection.analyzer import ChangeAnalyzer
from ..selection.selection import Selection
from ..selection.sources.tests import Tests
from ..support.budget import Budget, OutOfTime
from ..support.console import count, say
from ..support.errors import NO_ANSWER, BuildError, Error
from ..support.scratch import temporary_folder

# For building and tracing in all, and for renewing old footprints.
SECONDS, RENEWING_SECONDS = 75, 30
LISTED_FUNCTIONS = 10
INTERRUPTED = "it was interrupted"


def affected(
    context: RunContext, base: str | None, head: str, patterns: Sequence[str], as_json: bool
) -> int:
    """It compiles nothing, and waits for no other command."""
    if not all(map(Tests().claims, patterns)):
        raise Error(f"The whole suite is considered anyway. Give -b only as {Tests.prefix}PATH.")
    found: Selection | str = Selection([])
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
            report = found.report()
    output.show(report.as_json() if as_json else report.as_text())
    return NO_ANSWER if found == INTERRUPTED else 0


def _traced(context: RunContext, ends: Ends, patterns: Sequence[str]) -> Selection | str:
    """The choice that a comparison would make, or why it is not known."""
    project = context.project
    if not context.environment.is_installed:
        return "the environment is not installed, which `asv setup` or a first comparison does"
    if project.cache.is_busy:
        return "another command is measuring here"
    try:
        with project.exclusive(), Budget(SECONDS).enforced():
            builds = sides.build_both(context, ends, compiled=False)
            return analyzer.select(context, *builds, patterns, RENEWING_SECONDS)
    except OutOfTime:
        return f"tracing takes over {SECONDS} s. The same command goes on with it"
    except KeyboardInterrupt:
        return INTERRUPTED
    except BuildError as error:
        return f"a side does not build, or needs its extension to import: {error}"


def _preview(selection: Selection, why: str) -> Selection:
    selection.notes.insert(
        0,
        f"This is a preview from stored footprints, since {why}."
        " It leaves out tests, a change of tensordict, and what runs a new function.",
    )
    return selection
