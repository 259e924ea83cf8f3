"""`Accepted-Slowdown: PATTERN up to N%: reason`, in the messages of commits."""

import re

from ..git.repository import Repository
from ..support.errors import Error
from .acceptance import Acceptance
from .cases import Suite
from .patterns import matching

FORM = "Accepted-Slowdown: PATTERN up to N%: reason"
# For git, which finds the commits that may have one.
MENTION = "accepted.*slowdown"
# Quotation marks, list marks and emphasis, as Markdown and squash merges put them before a line.
MARKS = r"(?:[\s>*+#_`\u2022-]|\d+[.)]|\[[ x]\])*"
KEY = r"accepted[-_ \u2010-\u2015]?slowdowns?"
# On any line of a message, since a squash merge buries trailers.
TRAILER = re.compile(
    rf"(?P<marks>{MARKS}){KEY}(?![a-z0-9])(?P<closing>[*_`]*\s*:?[*_`]*)(.*)", re.I
)
# A line that holds the key after other text was probably meant as one.
MISPLACED = re.compile(rf"accepted[-_]slowdown|{KEY}[*_`]*\s*:", re.I)
# An indented line continues a trailer, unless it is an item of a list.
CONTINUATION = re.compile(r"(?:> )*\s+(?![*+-]\s|\d+[.)]\s)(\S.*)")
VALUE = re.compile(r"(.+?) up to (\d{1,6}(?:\.\d+)?) ?% ?: ?(\S.*)", re.I)


def read(repository: Repository, span: str, suite: Suite) -> tuple[list[Acceptance], list[str]]:
    """Those of the commits in `span`, and what is wrong with any other."""
    options = ["-z", "--no-show-signature", "--format=%H %B", "-i", f"--grep={MENTION}"]
    found, faults = [], []
    for row in filter(None, repository.git("log", *options, span, "--").split("\0")):
        commit, _, message = row.partition(" ")
        lead = f"The Accepted-Slowdown of {commit[:8]} has no effect"
        texts, misplaced = _trailers_in(message)
        faults += [f"{lead}: {line!r} is malformed. Start a line with it." for line in misplaced]
        for text in texts:
            try:
                found.append(_parse(commit, text, suite))
            except Error as error:
                cause = str(error).splitlines()[0].removesuffix(" Near matches:")
                faults.append(f"{lead}: {cause}")
    return found, faults


def _trailers_in(message: str) -> tuple[list[str], list[str]]:
    """What follows the key in each trailer, and the lines that have the key in another place."""
    texts = []
    misplaced = []
    continues = False
    for line in message.splitlines():
        if trailer := TRAILER.fullmatch(line):
            whole_line_marked = not trailer["closing"].strip(": \t") and trailer["marks"].endswith(
                ("*", "_", "`")
            )
            texts.append(trailer[3].rstrip("*_` ") if whole_line_marked else trailer[3])
            continues = True
        elif MISPLACED.search(line):
            misplaced.append(line.strip())
            continues = False
        elif continues and (more := CONTINUATION.fullmatch(line)):
            texts[-1] += f" {more[1]}"
        else:
            continues = False
    return [" ".join(text.split()) for text in texts], misplaced


def _parse(commit: str, text: str, suite: Suite) -> Acceptance:
    if not (parts := VALUE.fullmatch(text)):
        raise Error(f"{text!r} is malformed. Write `{FORM}`.")
    pattern = re.sub(r"""^(["'`])(.*)\1$""", r"\2", parts[1])
    names = frozenset(case.name for case in matching(suite, pattern))
    return Acceptance(commit, names, float(parts[2]), parts[3])
