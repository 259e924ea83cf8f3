"""The commits that the arguments of `asv run` mean."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from asv import util
from asv.repo import get_repo

from ..project.project import Session
from ..support.console import count, say
from ..support.errors import Error
from .repository import Commit


def commits(session: Session, args: Any, stored: Collection[str]) -> list[Commit]:
    """Oldest first, so that an interrupted run leaves no gap behind a newer result."""
    repo, branches, spec = get_repo(session.conf), session.conf.branches, args.range
    repository = session.repository
    if spec in ("NEW", "ALL"):
        hashes = repo.get_new_branch_commits(branches, stored if spec == "NEW" else ())
    elif spec in (None, "HEAD", "TAGS", "EXISTING") or spec.startswith("HASHFILE:"):
        if spec == "TAGS":
            names = list(repository.tags().values())
        elif spec == "EXISTING":
            names = [known for known in stored if repository.has(known)]
            if gone := len(stored) - len(names):
                say(f"Left out, as absent from the repository: {count(gone, 'stored commit')}")
        elif spec and spec != "HEAD":
            names = _listed(spec.partition(":")[2])
        else:
            names = [spec] if spec else branches
        found = {repo.get_hash_from_name(name) for name in names}
        hashes = [known for known in reversed(repository.ordered()) if known in found]
        hashes += sorted(found - set(hashes))
    else:
        hashes = repository.hashes(spec)
    if args.date_period is not None:
        earlier = [known for known in stored if spec == "NEW" and repository.has(known)]
        hashes = repo.filter_date_period(hashes, args.date_period, earlier)
    if args.steps is not None:
        hashes = util.pick_n(hashes, args.steps)
    if not hashes and spec != "NEW":
        raise Error(f"{spec!r} holds no commit. Write OLD..NEW, or COMMIT^! for one.")
    return [Commit(repository, known) for known in reversed(hashes)]


def _listed(name: str) -> list[str]:
    try:
        return (sys.stdin.read() if name == "-" else Path(name).read_text("utf-8-sig")).split()
    except (OSError, ValueError) as error:
        raise Error(f"HASHFILE needs a text file with one commit on each line: {error}") from None
