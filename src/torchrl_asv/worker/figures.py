"""Reads a script's own figure from what it prints."""

import contextlib
import math
import re

from .errors import UnusableError

# A regular expression may take quadratic time on a long word, such as a row of dots. Compact JSON
# and CSV are no such word, since the figure may be anywhere in them.
LONG_WORD = re.compile(r"(?<![^\s,])([^\s,]{100})[^\s,]{200,}([^\s,]{100})")
SEPARATOR = r"[,_'\xa0\u2009\u202f]"
THOUSANDS = re.compile(rf"(?<=\d){SEPARATOR}(?=\d{{3}}(?!\d))")
# The dots of a progress line before a number, and a full stop after it.
PUNCTUATION = re.compile(r"^\.{2,}|\.+$")
# How the text before a match ends, and how the text after it starts, within a longer number.
# A time such as `1m5s` or `1:05` is one too.
BEFORE = re.compile(rf"(\d\.?([eE][-+]?)?|\d{SEPARATOR}|(?<![\w.-])[.-]|\b\d+[hm:])\Z")
AFTER = re.compile(rf"(\.|{SEPARATOR}|[eE][-+]?|[hm] ?|:)?\d|[kKMG](it/s|\b)| k\b")
CONTEXT = 12
# The word after a number, and the one that labels it, as in `time (ms): 9` and `time_ms=9`.
NEXT_WORD = re.compile(r"[ \t\xa0\u2009\u202f]*[(\[]?((?:[^\W\d_]|[/%])+)")
LABEL = re.compile(r"((?:[^\W\d_]|[/%])+)[)\]]?[\"']?[ \t]*[:=][ \t]*\Z")
# Those that a script may choose by the number's size. Plurals have lost their `s`.
UNIT = re.compile(
    r"(?i)[pnuµμm]?(s|sec)|(nano|micro|milli)?second|m|min|minute|h|hr|hour|d|day"
    r"|([kmgtp]i?|kilo|mega|giga|tera)?(b|bit|byte|bps|hz|fps|sps|ops|flops?)|[kmgt]|thousand|[mb]illion"
    r"|.*[/%].*"
)
# A time in several units, such as `1 min 5 s`. No one number of it is the time.
LONG_UNITS = "d|day|h|hr|hour|m|min|minute"
COMPOUND = re.compile(
    rf"(?i)\b(\d+ ?({LONG_UNITS})s?,? ?(and )?)+[\d.]+ ?({LONG_UNITS}|s|sec|second)s?\b"
)


def last_in(output: str, regex: str) -> tuple[float, str]:
    """The number that the first group matches last. With its unit, if it has one."""
    output = LONG_WORD.sub(r"\1\2", output)
    matches = [found for found in re.finditer(regex, output, re.MULTILINE) if found[1]]
    if not matches:
        raise UnusableError(f"it printed no figure: nothing matches {regex}")
    text, (start, end) = matches[-1][1], matches[-1].span(1)
    before, after = output[max(0, start - CONTEXT) : start], output[end : end + CONTEXT]
    if _is_part(text, before, after, regex):
        raise UnusableError(
            f"its figure {text!r} is part of a longer number, in {before + text + after!r}."
            r" Let the group match all of it, as ([\d,.e+-]+) does, or print it as a plain number"
        )
    if whole := _time_around(output, start):
        raise UnusableError(
            f"its figure {text!r} is part of a longer number, in {whole!r}."
            " Let the script print that time in one unit"
        )
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(THOUSANDS.sub("", PUNCTUATION.sub("", text)))):
            return number, _unit(output, start, end)
    raise UnusableError(f"its figure is {text[:100]!r}, which is not a number")


def _unit(output: str, start: int, end: int) -> str:
    found = NEXT_WORD.match(output, end), LABEL.search(output[max(0, start - 4 * CONTEXT) : start])
    words = (re.sub(r"(?i)(?<=[a-z][a-oq-z])s\b", "", word[1]) for word in found if word)
    return next(filter(UNIT.fullmatch, words), "")


def _time_around(output: str, start: int) -> str:
    """Units that are all zero before the figure, as in `0m5.2s`, leave it whole."""
    near = COMPOUND.finditer(output, max(0, start - 4 * CONTEXT), start + 4 * CONTEXT)
    for found in (found for found in near if found.start() <= start < found.end()):
        if start < found.end(1) or re.search("[1-9]", output[found.start() : start]):
            return found[0]
    return ""


def _is_part(text: str, before: str, after: str, regex: str) -> bool:
    """A comma or a unit that the expression names right beside its group belongs to no number."""
    named_before = before[-1:] in set(",:hm") and f"{before[-1]}(" in regex
    named_after = re.search(rf"\){re.escape(after[:1])}(?![?*])", regex)
    if text.isdigit() and THOUSANDS.match(text + after, len(text)):
        named_after = re.search(r"\),[(\[]?(\\d|0-9)", regex)  # as the next column of a table
    longer_before = BEFORE.search(before) and not (text.startswith("..") or named_before)
    return bool(longer_before or (AFTER.match(after) and not named_after))
