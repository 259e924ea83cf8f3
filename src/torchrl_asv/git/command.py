"""Running git."""

import datetime
import hashlib
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ..support.errors import Error, MachineError
from ..support.processes import clean_environ, exhaustion


class GitError(Error):
    pass


def git(
    folder: Path, *arguments: str | Path, env: Mapping[str, str] | None = None, feed: str = ""
) -> str:
    """Run git in the folder with `feed` as its input, and return its output."""
    # The user's hooks, line endings and sparse patterns must not shape what is built.
    neutral = ["core.hooksPath=/dev/null", "core.autocrlf=false", "core.sparseCheckout=false"]
    neutral += ["core.fsmonitor=false", "core.splitIndex=false", "gc.auto=0"]
    options = [word for setting in neutral for word in ("-c", setting)]
    quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(
            ["git", *options, "-C", folder, *arguments],
            env=clean_environ() | quiet | dict(env or {}),
            input=feed,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )
    except FileNotFoundError:
        raise Error("git is not installed. Install it and run again.") from None
    if done.returncode:
        message = f"git {arguments[0]} failed in {folder}: {done.stderr.strip() or 'a signal came'}"
        if done.returncode < 0 or exhaustion(done.stderr):
            raise MachineError(message)
        raise GitError(message)
    return done.stdout.rstrip("\n")


def blob_id(content: bytes) -> str:
    """The id that git would give it, without the cost of asking."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def identity(date: str | None = None) -> dict[str, str]:
    """The variables for a commit of ours. With a date, it has the same hash wherever it is made."""
    date = date or datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    facts = {"NAME": "torchrl-asv", "EMAIL": "", "DATE": date}
    return {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in facts.items()}
