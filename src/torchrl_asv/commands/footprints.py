"""`torchrl-asv footprints`: renews the map that ships with the suite."""

from ..engine.launch import Launch
from ..suite import footprints
from ..suite.cases import OWN
from ..support.console import count, say
from ..support.errors import NO_ANSWER
from .affected import Survey


def renew(launch: Launch, revision: str | None) -> int:
    project = launch.project
    cases = [case for case in project.runnable() if case.set != OWN]
    path = project.suite_folder / footprints.SHIPPED
    with project.exclusive():
        build = launch.environment.builder.build(
            project.repository.commit(revision or project.branches[0])
        )
        with Survey(launch).footprints(build) as known:
            known.renew(cases)
    found = {case.name: footprint for case in cases if (footprint := known.current(case))}
    footprints.write(path, found)
    for case, reason in known.failures.items():
        say(f"{case.name} could not be traced: {reason}")
    say(f"Wrote the footprints of {count(len(found), 'case')} to {path}")
    return NO_ANSWER if known.failures else 0
