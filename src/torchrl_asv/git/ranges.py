"""The commits that the arguments of `asv run` mean."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from asv import util
from asv.plugins.git import Git

from ..support.console import count, say
from ..support.errors import Error
from .repository import Commit, Repository


@dataclass(frozen=True)
class Range:
    spec: str | None
    steps: int | None = None
    date_period: float | None = None

    def commits(
        self, repository: Repository, branches: Sequence[str], stored: Collection[str]
    ) -> list[Commit]:
        """Oldest first, so that an interrupted run leaves no gap behind a newer result."""
        repo, spec = Git(str(repository.path), ""), self.spec
        if spec in ("NEW", "ALL"):
            hashes = repo.get_new_branch_commits(branches, stored if spec == "NEW" else ())
        elif not spec or spec in ("HEAD", "TAGS", "EXISTING") or spec.startswith("HASHFILE:"):
            names = _names(spec, repository, stored) if spec else branches
            found = {repository.commit(name).hash for name in names}
            hashes = [known for known in reversed(repository.ordered()) if known in found]
            hashes += sorted(found - set(hashes))
        else:
            hashes = repository.hashes(spec)
        if self.date_period is not None:
            earlier = [known for known in stored if spec == "NEW" and repository.has(known)]
            hashes = repo.filter_date_period(hashes, self.date_period, earlier)
        if self.steps is not None:
            hashes = util.pick_n(hashes, self.steps)
        if not hashes and spec != "NEW":
            raise Error(f"{spec!r} holds no commit. Write OLD..NEW, or COMMIT^! for one.")
        return [Commit(repository, known) for known in reversed(hashes)]


def _names(spec: str, repository: Repository, stored: Collection[str]) -> list[str]:
    if spec == "TAGS":
        return list(repository.tags().values())
    if spec == "EXISTING":
        names = [known for known in stored if repository.has(known)]
        if gone := len(stored) - len(names):
            say(f"Left out, as absent from the repository: {count(gone, 'stored commit')}")
        return names
    if spec == "HEAD":
        return [spec]
    name = spec.removeprefix("HASHFILE:")
    try:
        return (sys.stdin.read() if name == "-" else Path(name).read_text("utf-8-sig")).split()
    except (OSError, ValueError) as error:
        raise Error(f"HASHFILE needs a text file with one commit on each line: {error}") from None
