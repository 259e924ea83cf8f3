"""Which environment measures some commits. Both sides of a pair always share one."""

import bisect
from collections.abc import Callable, Sequence

from ..builds import eras
from ..git.repository import Commit
from ..support.console import count, say
from ..support.errors import Error
from .environment import Environment

# The user's command, for two other revisions.
Command = Callable[[str, str], str]


def for_one(environment: Environment, commit: Commit) -> Environment:
    if environment.has_chosen_torch:
        return environment
    if not (era := eras.of(commit)):
        raise Error(f"{commit.label}, of {commit.date}, is too old. {eras.TOO_OLD}")
    return environment.of_era(era)


def for_both(environment: Environment, base: Commit, head: Commit, command: Command) -> Environment:
    """One that runs both ends, and so all between them. Where none does, it says what to do."""
    if environment.has_chosen_torch:
        return environment
    old, new = (for_one(environment, commit) for commit in (base, head))
    if era := eras.shared([base, head]):
        return environment.of_era(era)
    divider = _divider(*sorted((base, head), key=eras.age_of))
    torches = [each.requirements["torch"] for each in (old, new)]
    text = (
        f"No environment runs both {base.label}, which has torch {torches[0]}, and {head.label},"
        f" which has {torches[1]}. With two, torch's changes would pass for TorchRL's."
    )
    if not divider:
        raise Error(f"{text} Choose two commits that are nearer in time.")
    raise Error(
        f"{text} {divider.label}, of {divider.date}, divides them. Take the two parts:\n"
        f"  {command(base.revision, divider.revision)}\n"
        f"  {command(divider.revision, head.revision)}"
    )


def grouped(
    environment: Environment, commits: Sequence[Commit]
) -> list[tuple[Environment, list[Commit]]]:
    """Each commit in its own era's. One message names those that are too old."""
    if environment.has_chosen_torch or not commits:
        return [(environment, list(commits))]
    groups: dict[eras.Era | None, list[Commit]] = {}
    for commit in commits:
        groups.setdefault(eras.of(commit), []).append(commit)
    too_old = groups.pop(None, [])
    if too_old and not groups:
        raise Error(f"No commit is left, since {too_old[-1].label} is too old. {eras.TOO_OLD}")
    if too_old:
        say(f"Left out as too old: {count(len(too_old), 'commit')}. {eras.TOO_OLD}")
    return [(environment.of_era(era), own) for era, own in groups.items() if era]


def within_era(environment: Environment, line: Sequence[Commit]) -> Sequence[Commit]:
    """Of a line that starts with its newest commit, those that share the environment of that."""
    if environment.has_chosen_torch or (era := eras.of(line[0])) == eras.of(line[-1]):
        return line
    return line[: bisect.bisect(line, False, key=lambda commit: eras.of(commit) != era)]


def _divider(old: Commit, new: Commit) -> Commit | None:
    """The first commit of the newer one's era; or the last that can share with the older one."""
    hashes = new.repository.hashes(f"{old.hash}..{new.hash}")[:0:-1]
    line = [Commit(new.repository, known) for known in hashes]
    sharing = bisect.bisect(line, False, key=lambda commit: not eras.shared([old, commit]))
    border = bisect.bisect(line, False, key=lambda commit: eras.of(commit) == eras.of(new))
    return line[min(border, sharing - 1)] if sharing else None
