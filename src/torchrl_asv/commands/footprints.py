"""`torchrl-asv footprints`: renews the map that ships with the suite."""

from ..engine.context import RunContext
from ..selection import footprints
from ..selection.analyzer import ChangeAnalyzer
from ..suite.cases import OWN
from ..support.console import count, say
from ..support.errors import NO_ANSWER


def renew(context: RunContext, revision: str | None) -> int:
    project = context.project
    cases = [case for case in project.runnable() if case.set != OWN]
    path = project.suite_folder / footprints.SHIPPED
    with project.exclusive():
        context = context.for_commit(commit := project.commit(revision))
        build = context.environment.builder.build(commit)
        known = ChangeAnalyzer(context).renewed(build, cases)
    found = {case.name: footprint for case in cases if (footprint := known.current(case))}
    footprints.write(path, found)
    for case, reason in known.failures.items():
        say(f"{case.name} could not be traced: {reason}")
    say(f"Wrote the footprints of {count(len(found), 'case')} to {path}")
    return NO_ANSWER if known.failures else 0
