"""The two sides of a comparison, from the names that the user typed to their Builds."""

from pathlib import Path

from ..builds.builder import Build, known_identical
from ..engine.context import RunContext
from ..git import revisions
from ..support.console import say


def resolve(context: RunContext, base: str | None, head: str, scratch: Path) -> revisions.Ends:
    repository = context.project.repository
    settings = context.project.settings
    say(f"Repository {repository.location}")
    ends = revisions.resolve(repository, base, head, scratch, settings.sides_differ)
    for note in ends.notes:
        say(note)
    return ends


def build_both(context: RunContext, ends: revisions.Ends) -> tuple[Build, Build]:
    environment, project = context.environment, context.project
    if project.settings.sides_differ:
        own, torch = project.base_tensordict, project.settings.base_torch
        head = environment.builder.build(ends.head)
        builder = (environment.with_torch(torch) if torch else environment).builder
        reason = "TORCHRL_ASV_BASE_TENSORDICT" if own else "as on head"
        base = builder.chosen(ends.base, own or head.tensordict, reason)
    else:
        base, head = environment.builder.pair(ends.base, ends.head)
    say(f"Base {base}")
    say(f"Head {head}")
    return base, head


def identical(context: RunContext, ends: revisions.Ends) -> bool:
    """As far as is known without building."""
    return not context.project.settings.sides_differ and known_identical(ends.base, ends.head)
