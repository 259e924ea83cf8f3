"""From patterns to cases of every kind: the suite's, scratch files', tests and scripts."""

import contextlib
from collections.abc import Sequence

from ..builds.builder import Build
from ..engine.context import RunContext
from ..engine.outcomes import NotMeasuredError
from ..engine.server import Server
from ..git.repository import Commit
from ..project.project import Project
from ..suite import extra
from ..suite.cases import OWN, Case
from .sources.base import Brought, CaseSource
from .sources.scripts import Scripts
from .sources.tests import Tests

SOURCES: tuple[CaseSource, ...] = (Tests(), Scripts())


def needs_commit(pattern: str) -> bool:
    """Whether its cases come from a commit's tree, and not from the suite."""
    return any(source.claims(pattern) for source in SOURCES)


def of_suite(project: Project, patterns: Sequence[str]) -> list[Case]:
    """What the patterns choose before anything is built."""
    others = [pattern for pattern in patterns if not needs_commit(pattern)]
    return project.choose(others) if others or not patterns else []


def of_head(
    context: RunContext,
    head: Build,
    patterns: Sequence[str],
    chosen: Sequence[Case],
    base: Commit | None = None,
) -> list[Case]:
    """What the patterns name in head's tree. It also proves that `chosen` scratch files import."""
    scratch = {case.module: case for case in chosen if case.set == OWN}
    with contextlib.closing(Server(context, head, list(scratch.values()))) as server:
        for case in scratch.values():
            try:
                with server.case(case):
                    pass
            except NotMeasuredError as problem:
                raise extra.unimportable(case, str(problem)) from None
    found = []
    for source in SOURCES:
        found += source.named(context, head, list(filter(source.claims, patterns)), base)
    return list(dict.fromkeys(found))


def with_brought(
    context: RunContext, base: Commit, head: Build, patterns: Sequence[str] = ()
) -> Brought:
    """All that a change may choose from: the suite, what the patterns name, and what it brings."""
    found = Brought(context.project.runnable())
    found.cases += of_head(context, head, patterns, found.cases)
    for source in SOURCES:
        brought = source.brought(context, base, head)
        found.cases += [case for case in brought.cases if case not in found.cases]
        found.notes += brought.notes
    return found
