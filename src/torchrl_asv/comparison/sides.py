"""The two sides of a comparison, from the names that the user typed to their Builds."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..builds.builder import Build, known_identical
from ..engine.context import RunContext
from ..git import revisions
from ..support.console import quoted, say
from ..support.errors import BuildError


def resolve(context: RunContext, base: str | None, head: str, scratch: Path) -> revisions.Ends:
    repository = context.project.repository
    settings = context.project.settings
    say(f"Repository {repository.location}")
    ends = revisions.resolve(repository, base, head, scratch, settings.sides_differ)
    for note in ends.notes:
        say(note)
    return ends


def of_their_time(
    context: RunContext, ends: revisions.Ends, program: str, patterns: Sequence[str]
) -> RunContext:
    """With an environment that runs both. `program` is the user's command, for a message."""
    chosen = "".join(f" -b {quoted(pattern)}" for pattern in patterns)
    return context.for_both(ends.base, ends.head, lambda old, new: f"{program} {old} {new}{chosen}")


def build_both(
    context: RunContext, ends: revisions.Ends, compiled: bool = True
) -> tuple[Build, Build]:
    """Unless `compiled`, both go without the extension if either would have to compile it."""
    environment, project = context.environment, context.project
    torch = project.settings.base_torch
    builders = (
        (environment.with_torch(torch) if torch else environment).builder,
        environment.builder,
    )
    with contextlib.ExitStack() as stack:
        if not compiled and needs_compiling(context, ends):
            for builder in builders:
                stack.enter_context(builder.leaving_uncompiled())
        if project.settings.sides_differ:
            own = project.base_tensordict
            head = builders[1].build(ends.head)
            reason = "TORCHRL_ASV_BASE_TENSORDICT" if own else "as on head"
            base = builders[0].chosen(ends.base, own or head.tensordict, reason)
        else:
            base, head = environment.builder.pair(ends.base, ends.head)
    say(f"Base {base}")
    say(f"Head {head}")
    return base, head


def with_one_tensordict(
    context: RunContext, base: Build, head: Build
) -> Iterator[tuple[Build, Build] | str]:
    """Both sides with head's tensordict, and then with base's. A text says why one cannot be."""
    builder = context.environment.builder
    for build, other in ((base, head), (head, base)):
        say(f"Trying {build.commit.label} with tensordict {other.tensordict}")
        try:
            crossed = builder.crossed(build, other)
        except BuildError as error:
            yield str(error).partition("\n")[0]
        else:
            yield (crossed, head) if build is base else (base, crossed)


def needs_compiling(context: RunContext, ends: revisions.Ends) -> bool:
    """Whether a side has an extension that is not in the cache. Another torch's may not be."""
    builder = context.environment.builder
    commits = (ends.base, ends.head)
    if not all("torchrl/__init__.py" in commit.files for commit in commits):
        return False
    return bool(context.project.settings.base_torch) or any(map(builder.needs_compiling, commits))


def identical(context: RunContext, ends: revisions.Ends) -> bool:
    """As far as is known without building."""
    return not context.project.settings.sides_differ and known_identical(ends.base, ends.head)
