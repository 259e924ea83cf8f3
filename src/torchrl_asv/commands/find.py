"""`asv find`: a bisection by paired comparisons, and its report."""

import contextlib
import dataclasses

from ..engine.context import RunContext
from ..find.bisecting import Request, bisecting
from ..git import revisions
from ..report import files, search
from ..selection import own_cases
from ..stats.rule import Verdict
from ..suite.cases import OWN
from ..support.console import quoted, say
from ..support.errors import Error, MachineError


def find(context: RunContext, request: Request) -> int:
    project = context.project
    cases = own_cases.of_suite(project, [request.pattern])
    with project.exclusive(), contextlib.ExitStack() as stack:
        files.retire()
        say(f"Repository {project.repository.location}")
        first, *_, last = revisions.search_range(project.repository, request.range).commits
        program = f"asv find{' --invert' if request.wanted == Verdict.FASTER else ''}"
        word = quoted(request.pattern)
        context = context.for_both(first, last, lambda old, new: f"{program} {old}..{new} {word}")
        if all(case.set == OWN for case in cases):
            build = context.environment.builder.build(last)
            cases += own_cases.of_head(context, build, [request.pattern], cases, first)
        request = dataclasses.replace(request, measure=project.settings.measure)
        bisection = stack.enter_context(bisecting(context, request, cases))
        try:
            report = bisection.run()
        except KeyboardInterrupt:
            raise Error("Interrupted. The same command resumes the search.") from None
        except Error as error:
            if not isinstance(error, MachineError):
                bisection.journal.discard()  # replaying it would only end in the same error
            raise
        status = files.present(report, search.sections)
        bisection.journal.discard()
        return status
