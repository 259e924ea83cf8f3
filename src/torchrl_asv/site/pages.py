"""Puts a site into one folder of a remote's gh-pages branch, and leaves the rest as it is."""

import functools
from pathlib import Path

from ..git.command import GitError, git, identity
from ..git.remote import Remote
from ..project import layout
from ..support.console import say
from ..support.errors import Error
from ..support.scratch import temporary_folder
from .output import MARKER

BRANCH = "gh-pages"


def publish(site: Path, remote: Remote, folder: str, rewrite: bool, push: bool) -> None:
    """With `rewrite`, the branch keeps its files and loses its history."""
    with temporary_folder(layout.state_folder("pages")) as repository:
        git(repository, "init", "--quiet", "--bare", "--template=")
        git(repository, "add", "--all", "--force", env={"GIT_WORK_TREE": str(site)})
        tree = git(repository, "write-tree")

        def on_top_of(tip: str | None) -> str:
            return _commit(repository, tip, tree, folder, rewrite)

        if push:
            remote.update(repository, BRANCH, on_top_of, "--depth=1")
            say(f"The site is in the folder {folder} of the {BRANCH} branch of {remote}")
            return
        git(repository, "branch", BRANCH, on_top_of(remote.fetch(repository, BRANCH)))
        force = "+" if rewrite else ""
        try:
            git(Path.cwd(), "fetch", "--no-tags", repository, f"{force}{BRANCH}:{BRANCH}")
        except GitError as error:
            raise Error(
                f"The local {BRANCH} branch is checked out, or has commits that {remote} lacks."
                f" Push or delete it first. {error}"
            ) from None
        say(f"The site is in the folder {folder} of the local {BRANCH} branch. Nothing was pushed.")


def _commit(repository: Path, tip: str | None, site: str, folder: str, rewrite: bool) -> str:
    run = functools.partial(git, repository, env=identity() | {"GIT_WORK_TREE": str(repository)})
    run("read-tree", tip or "--empty")
    if not tip:  # a new branch is ours alone; on another's, this file would switch Jekyll off
        empty = run("hash-object", "-w", "--stdin")
        run("update-index", "--add", "--cacheinfo", f"100644,{empty},.nojekyll")
    elif run("ls-tree", tip, "--", folder):
        if not run("ls-tree", tip, "--", f"{folder}/{MARKER}"):
            raise Error(
                f"{BRANCH} has a {folder!r} that torchrl-asv did not make."
                " Name another folder in TORCHRL_ASV_PAGES_FOLDER."
            )
        run("rm", "--cached", "-rqf", "--", f":(literal){folder}")
    run("read-tree", f"--prefix={folder}/", site)
    parents = ["-p", tip] if tip and not rewrite else []
    tree = run("write-tree")
    return run("commit-tree", "--no-gpg-sign", *parents, "-m", "Publish the benchmark site", tree)
