"""Which two commits `BASE HEAD` means, and which line of commits `GOOD..BAD` does."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..support.errors import Error
from .command import GitError, identity
from .repository import URL, WORKTREE, Commit, Repository


@dataclass(frozen=True)
class Ends:
    base: Commit
    head: Commit
    # What a reader must know about this choice.
    notes: list[str]


@dataclass(frozen=True)
class CommitRange:
    # Oldest first, GOOD included.
    commits: list[Commit]
    # The places of those that change the package's source.
    change_source: set[int]
    notes: list[str]


def search_range(repository: Repository, range_spec: str, package: str = "torchrl") -> CommitRange:
    """BAD's first-parent line, back to GOOD or to where the two meet."""
    if WORKTREE in re.split(r"\.{2,3}", range_spec):
        raise Error(f"A search is over commits. Commit your changes, and give HEAD for {WORKTREE}.")
    spec = range_spec.replace("...", "..")
    hashes = repository.hashes(spec)
    if hashes and (start := Commit(repository, hashes[-1]).parent()):
        hashes.append(start.hash)
    if len(hashes) < 2:
        raise Error(
            f"{range_spec!r} holds no commit after its start. Write GOOD..BAD, the older one first."
        )
    if hashes != repository.hashes(f"--max-count={len(hashes)} {hashes[0]}"):
        raise Error(f"{range_spec!r} is not one unbroken line of commits. Write GOOD..BAD.")
    commits = [Commit(repository, known) for known in reversed(hashes)]
    notes = []
    dots = re.fullmatch(r"([^\s.-]\S*?)\.\.\S*", spec)
    if dots and repository.commit(dots[1]) != commits[0]:
        notes.append(
            f"{dots[1]} is not on the first-parent line of {commits[-1].label}, so the search"
            f" starts where they part: {commits[0].label}."
        )
    changing = set(repository.hashes(spec, package))
    return CommitRange(commits, {i for i, c in enumerate(commits) if c.hash in changing}, notes)


def one(repository: Repository, name: str, scratch: Path) -> Commit:
    """A revision, or WORKTREE, whose commit lasts as long as `scratch`."""
    return _worktree(repository, scratch) if name == WORKTREE else repository.commit(name)


def head_of(text: str) -> str:
    """Of `HEAD`, `BASE..HEAD` or `BASE...HEAD`."""
    return re.split(r"\.{2,3}", text, maxsplit=1)[-1] or "HEAD"


def resolve(
    repository: Repository, base: str | None, head: str, scratch: Path, may_be_one: bool = False
) -> Ends:
    """A branch as base means its merge base with head. A tag or a hash is taken as given."""
    from_fork_point = False
    if base is None and (dots := re.fullmatch(r"(.*?)(\.{2,3}).*", head)):
        base = dots[1] or "HEAD"
        head = head_of(head)
        from_fork_point = dots[2] == "..."
    new = one(repository, head, scratch)
    if not (old := one(repository, base, scratch) if base else new.parent()):
        raise Error(f"{head} has no parent to compare with. Name a base too.")
    notes = []
    if base and old != new and (from_fork_point or _is_branch(repository, base)):
        fork_point = _merge_base(old, new)
        if fork_point == new:
            raise Error(
                f"{head} is already part of {base}, so it has no commits of its own to measure."
                f" To compare the two as they are, give the base as a hash: {old.hash[:8]}."
            )
        if fork_point != old:
            notes.append(f"{base} has moved on, so the base is its merge base with {head}.")
            old = Commit(repository, fork_point.hash, f"merge base with {base}")
    dirty = head != WORKTREE and _has_changes(repository) and new == repository.commit("HEAD")
    if old == new and not may_be_one:
        raise Error(_one_commit(repository, base or "", head, new, dirty))
    if dirty:
        notes.append(
            f"Uncommitted changes are not measured. To include them, give {WORKTREE} as head."
        )
    return Ends(old, new, notes)


def _one_commit(repository: Repository, base: str, head: str, commit: Commit, dirty: bool) -> str:
    message = f"{base} and {head} are the same commit ({commit.hash[:8]}) in {repository.location}."
    remedy = "To compare a branch, set TORCHRL_REPO to your own checkout, and check it out there."
    if dirty:
        remedy = f"To measure your uncommitted changes: asv continuous {base} {WORKTREE}"
    elif URL.match(repository.location):
        message += " A URL has no branch of yours checked out."
    variants = "To compare variants on one commit: torchrl-asv versus -b CASES --over NAME"
    return f"{message}\n  {variants}\n  {remedy}"


def _is_branch(repository: Repository, name: str) -> bool:
    if name in ("HEAD", "@", WORKTREE):
        return False
    full = repository.git("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name)
    return full.startswith(("refs/heads/", "refs/remotes/"))


def _merge_base(base: Commit, head: Commit) -> Commit:
    try:
        return head.repository.commit(head.repository.git("merge-base", base.hash, head.hash))
    except GitError:
        raise Error(
            f"{base.label} and {head.label} have no common history here. Fetch more of it"
            " (git fetch --unshallow), or give the base as a hash."
        ) from None


def _has_changes(repository: Repository) -> bool:
    if not repository.has_work_tree:
        return False
    tracked = repository.git("status", "--porcelain", "--untracked-files=no")
    return bool(tracked or repository.git("status", "--porcelain", "--", "torchrl"))


def _worktree(repository: Repository, scratch: Path) -> Commit:
    """The work tree as a commit on top of HEAD. Its objects go to `scratch`, not the repository."""
    if not repository.has_work_tree:
        raise Error(f"{repository.location} has no work tree. Set TORCHRL_REPO to your checkout.")
    head = repository.commit("HEAD")
    repository.write_objects_to(scratch / "objects")
    env = identity(f"@{head.timestamp} +0000") | {"GIT_INDEX_FILE": str(scratch / "index")}
    index = repository.path / repository.git("rev-parse", "--git-path", "index")
    shutil.copy2(index, scratch / "index")
    repository.git("add", "--all", env=env)
    tree = repository.git("write-tree", env=env)
    if tree == repository.git("rev-parse", "HEAD^{tree}"):
        return head
    arguments = ["commit-tree", "--no-gpg-sign", "-p", head.hash, "-m", WORKTREE, tree]
    repository.worktree_hash = repository.git(*arguments, env=env)
    return repository.commit(repository.worktree_hash)
