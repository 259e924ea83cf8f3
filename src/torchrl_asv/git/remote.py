"""A git remote as the project's own repository reaches it, for use from repositories of ours."""

import contextlib
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..support.console import say
from ..support.errors import Error
from .command import GitError, git
from .repository import URL, without_credentials

ACCESS_SETTINGS = r"^(http\.|credential\.|url\.|core\.sshcommand$)"
PUSH_ATTEMPTS = 8


@dataclass(frozen=True)
class Remote:
    url: str
    # The project's git settings that give access, as variables.
    env: dict[str, str]

    @classmethod
    def named(cls, name: str) -> "Remote":
        """`name` is a remote of the repository around the working folder, a URL or a path."""
        here = Path.cwd()
        url = name
        settings = ""
        with contextlib.suppress(GitError):
            settings = git(
                here, "config", "--local", "--includes", "-z", "--get-regexp", ACCESS_SETTINGS
            )
        with contextlib.suppress(GitError):
            url = git(here, "remote", "get-url", "--push", "--", name)
            here = Path(git(here, "rev-parse", "--show-toplevel"))
        if not URL.match(url):
            if not (url and (here / url).is_dir()):
                raise Error(
                    f"{name!r} is not a git remote of this folder, a URL or a repository's path."
                    " Name one, or add it with `git remote add`."
                )
            url = str((here / url).resolve())
        pairs = [row.partition("\n")[::2] for row in settings.split("\0") if row]
        env = {"GIT_CONFIG_COUNT": str(len(pairs))} if pairs else {}
        for index, (key, value) in enumerate(pairs):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return cls(url, env)

    def __str__(self) -> str:
        return without_credentials(self.url)

    def fetch(self, repository: Path, branch: str, *options: str) -> str | None:
        """The branch's newest commit, now in `repository`; None if there is no such branch."""
        if not self._tip(repository, branch):
            return None
        self._git(
            repository, "fetch", "--no-tags", *options, "--", self.url, f"refs/heads/{branch}"
        )
        return git(repository, "rev-parse", "FETCH_HEAD", env=self.env)

    def update(
        self, repository: Path, branch: str, make: Callable[[str | None], str], *options: str
    ) -> str:
        """Push what `make` builds on the branch's newest commit; again if another was first."""
        for attempt in range(PUSH_ATTEMPTS):
            tip = self.fetch(repository, branch, *options)
            commit = make(tip)
            ref = f"refs/heads/{branch}"
            try:
                if commit != tip:
                    lease = f"--force-with-lease={ref}:{tip or ''}"
                    self._git(repository, "push", lease, "--", self.url, f"{commit}:{ref}")
                return commit
            except Error as error:
                time.sleep(random.uniform(0, 1 + attempt))
                if self._tip(repository, branch) == tip and "cannot lock ref" not in str(error):
                    raise
                say(f"Someone else pushed to {branch} first. Building on their commit.")
        raise Error(f"{branch} of {self} moved during each of {PUSH_ATTEMPTS} attempts. Try again.")

    def _tip(self, repository: Path, branch: str) -> str | None:
        listed = self._git(repository, "ls-remote", "--", self.url, f"refs/heads/{branch}")
        return listed.split()[0] if listed else None

    def _git(self, repository: Path, *arguments: str) -> str:
        try:
            return git(repository, *arguments, env=self.env)
        except GitError as error:
            message = f"Check that {self} exists and that you may use it. {error}"
            raise Error(without_credentials(message)) from None
