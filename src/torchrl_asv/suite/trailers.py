"""`Accepted-Slowdown: PATTERN up to N%: reason`, in the messages of commits."""

import re

from ..git.repository import Repository
from ..support.errors import Error
from .acceptance import Acceptance
from .cases import Suite
from .selection import matching

FORM = "Accepted-Slowdown: PATTERN up to N%: reason"
# Anywhere in a message, since a squash merge buries trailers. An indented line continues one.
TRAILER = re.compile(
    r"^[ \t*-]*accepted[-_ ]slowdowns?\s*:(.*(?:\n[ \t]+(?![ \t]|accepted)\S.*)*)", re.I | re.M
)
VALUE = re.compile(r"(.+?) up to (\d{1,6}(?:\.\d+)?) ?% ?: ?(\S.*)", re.I)


def read(repository: Repository, span: str, suite: Suite) -> tuple[list[Acceptance], list[str]]:
    """Those of the commits in `span`, and what is wrong with any other."""
    options = ["-z", "--no-show-signature", "--format=%H %B", "-i", "--grep=accepted.slowdown"]
    found, faults = [], []
    for row in filter(None, repository.git("log", *options, span, "--").split("\0")):
        commit, _, message = row.partition(" ")
        for text in (" ".join(match.split()) for match in TRAILER.findall(message)):
            try:
                found.append(_parse(commit, text, suite))
            except Error as error:
                cause = str(error).splitlines()[0].removesuffix(" Near matches:")
                faults.append(f"The Accepted-Slowdown of {commit[:8]} has no effect: {cause}")
    return found, faults


def _parse(commit: str, text: str, suite: Suite) -> Acceptance:
    if not (parts := VALUE.fullmatch(text)):
        raise Error(f"{text!r} is malformed. Write `{FORM}`.")
    pattern = re.sub(r"""^(["'`])(.*)\1$""", r"\2", parts[1])
    names = frozenset(case.name for case in matching(suite, pattern))
    return Acceptance(commit, names, float(parts[2]), parts[3])
