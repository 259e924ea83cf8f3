"""The two sides of a comparison, from the names that the user typed to their Builds."""

from pathlib import Path

from ..builds.builder import Build
from ..engine.server import Launch
from ..git import revisions
from ..support.console import say


def resolve(launch: Launch, base: str | None, head: str, scratch: Path) -> revisions.Ends:
    say(f"Repository {launch.project.repository.location}")
    ends = revisions.resolve(launch.project.repository, base, head, scratch)
    for note in ends.notes:
        say(note)
    return ends


def build_both(launch: Launch, ends: revisions.Ends) -> tuple[Build, Build]:
    base, head = launch.environment.builder.pair(ends.base, ends.head)
    say(f"Base {base}")
    say(f"Head {head}")
    return base, head
