"""Reads a script's own figure from what it prints."""

import contextlib
import math
import re

from .errors import UnusableError

# A regular expression may take quadratic time on a long word, such as a row of dots.
LONG_WORD = re.compile(r"(?<!\S)(\S{100})\S{200,}(\S{100})")
THOUSANDS = re.compile(r"(?<=\d)[,_'\u2009\u202f](?=\d{3}(?!\d))")
# The dots of a progress line before a number, and a full stop after it.
PUNCTUATION = re.compile(r"^\.{2,}|\.+$")
# How the text before a match ends, and how the text after it starts, within a longer number.
BEFORE = re.compile(r"(\d[.,_'\u2009\u202f]?|\d\.?[eE][-+]?|(?<![\w.-])[.-])\Z")
AFTER = re.compile(r"[.,_'\u2009\u202f]?\d|[eE][-+]?\d|[kKMG]\b")
CONTEXT = 12


def last_in(output: str, regex: str) -> float:
    """The number that the first group matches last."""
    output = LONG_WORD.sub(r"\1\2", output)
    matches = [found for found in re.finditer(regex, output, re.MULTILINE) if found[1]]
    if not matches:
        raise UnusableError(f"it printed no figure: nothing matches {regex}")
    text, (start, end) = matches[-1][1], matches[-1].span(1)
    before, after = output[max(0, start - CONTEXT) : start], output[end : end + CONTEXT]
    if _is_part(text, before, after, regex):
        raise UnusableError(
            f"its figure {text!r} is part of a longer number, in {before + text + after!r}."
            r" Let the group match all of it, as ([\d,.e+-]+) does"
        )
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(THOUSANDS.sub("", PUNCTUATION.sub("", text)))):
            return number
    raise UnusableError(f"its figure is {text[:100]!r}, which is not a number")


def _is_part(text: str, before: str, after: str, regex: str) -> bool:
    """A comma or a unit that the expression names right beside its group belongs to no number."""
    longer_before = BEFORE.search(before) and not text.startswith("..") and ",(" not in regex
    longer_after = AFTER.match(after) and f"){after[:1]}" not in regex
    return bool(longer_before or longer_after)
