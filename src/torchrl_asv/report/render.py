"""A report for the terminal and as Markdown. Users' text stays text in both."""

import dataclasses
import math
import re
import textwrap
from collections.abc import Iterator, Sequence

from ..stats.findings import FAILS, UNANSWERED
from ..support.console import escaped
from ..support.live import Styled
from .document import Code, Item, Local, Prose, Section, Text, circumstances, notes
from .model import ComparisonReport, ErrorReport, Report
from .portable import without_folders

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# A sentence with any other sign is shown as code, whole.
_TAME = re.compile(r"""[\w ,.;:%'"()/=+…`-]*""")
# A code span, a call or a tuple is one word, whatever spaces it holds.
_WORD = re.compile(r"(`[^`]+`|([\w.]+\(|\(')[^()]*\)|\S+?)(?=[,.;:]?( |$))")
# These mean nothing to Markdown or to GitHub.
_PLAIN_WORD = re.compile(r"\(?([A-Za-z]+(['-][a-z]+)*|\d[\d.,]*[a-zμ%]*)\)?")
COLOURS = {FAILS: "red", UNANSWERED: "yellow"}
COMMAND = "cyan"
# Of 30 rows, the prompt takes one.
SCREEN_COLUMNS, SCREEN_ROWS = 100, 29
# Where that is too little: the folded sections that are still named, and an item's details.
FEWEST_FOLDED, MOST_DETAILS = 3, 8


def plain(line: Text) -> str:
    return escaped(_CONTROL.sub(" ", "".join(line)))


def terminal(report: Report, sections: Sequence[Section]) -> str:
    return "\n".join(line for line, _ in styled(report, sections))


def styled(report: Report, sections: Sequence[Section], footer: str = "") -> list[Styled]:
    """The fullest form that fits on a screen, or else the shortest, without its blank lines."""
    shown = [s for s in sections if s.only != "markdown" and (s.items or s.commands)]
    for form in _forms(shown):
        lines = [*_lines(report, form), *([(footer, "dim")] if footer else [])]
        if _fits_screen(lines):
            return lines
    return [line for line in lines if line[0] or not any(s.role for s in shown)]


def _forms(sections: Sequence[Section]) -> Iterator[list[Section]]:
    """Each leaves more to the file: asides from the last on, their titles, the fault's details."""
    form = list(sections)
    yield form
    for place, section in reversed(list(enumerate(form))):
        if section.role == "aside":
            form[place] = dataclasses.replace(section, folded=True)
            yield form
    if not any(section.role for section in form):
        return
    if unnamed := [section for section in form if section.folded][FEWEST_FOLDED:]:
        form = [*(s for s in form if s not in unnamed), Section("And more", folded=True)]
        yield form
    for most in range(MOST_DETAILS, 0, -1):
        yield [_with_details(s, most) if s.role == "fault" else s for s in form]


def _with_details(section: Section, most: int) -> Section:
    items = [Item(item.line, item.details[:most]) for item in section.items]
    return dataclasses.replace(section, items=items)


def _fits_screen(lines: Sequence[Styled]) -> bool:
    widths = (len(line) for line, _ in wrapped(lines, SCREEN_COLUMNS))
    return sum(max(1, math.ceil(width / SCREEN_COLUMNS)) for width in widths) <= SCREEN_ROWS


def _lines(report: Report, sections: Sequence[Section]) -> Iterator[Styled]:
    colour = COLOURS.get(report.exit_status, "") if isinstance(report, ComparisonReport) else ""
    yield escaped(report.summary), f"bold {colour}"
    yield from ((plain(line), "") for line in notes(report))
    for section in (s for s in sections if not s.folded):
        yield "", ""
        yield section.title, "bold"
        for item in section.items[: section.most]:
            yield f"  {plain(item.line)}", ""
            yield from ((f"    {plain(line)}", "") for line in item.details)
        if section.most and (more := len(section.items[section.most :])):
            yield f"  and {more} more, in latest.md", ""
        yield from ((f"  {plain(command)}".rstrip(), COMMAND) for command in section.commands)
    yield "", ""
    if folded := [s.title[:1].lower() + s.title[1:] for s in sections if s.folded]:
        yield f"Also: {'; '.join(folded)}.", ""
    if line := circumstances(report):
        yield plain(line), "dim"


def wrapped(lines: Sequence[Styled], width: int) -> Iterator[Styled]:
    """At spaces. A command, or a path that fits no line, stays whole, so that it can be copied."""
    for line, style in lines:
        indent = " " * (len(line) - len(line.lstrip()))
        parts = textwrap.wrap(
            line,
            width,
            subsequent_indent=indent and f"{indent}  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        is_whole = style == COMMAND or not 0 < max(map(len, parts), default=0) <= width
        yield from ((part, style) for part in ([line] if is_whole else parts))


def markdown(report: Report, sections: Sequence[Section]) -> str:
    summary, _, rest = report.summary.partition(": ")
    opening = (
        f"**{summary}:** {marked([Prose(rest)])}"
        if isinstance(report, ErrorReport)
        else f"**{report.summary}**"
    )
    blocks = [[opening], [f"- {marked(line)}" for line in notes(report)]]
    for section in (s for s in sections if s.only != "terminal"):
        bullets = []
        for item in () if section.table else section.items:
            shared = (line for line in item.details if Local not in map(type, line))
            bullets += [f"- {marked(item.line)}", *(f"  - {marked(line)}" for line in shared)]
        commands = [f"    {without_folders(plain(line))}".rstrip() for line in section.commands]
        body = [_table(section.table), bullets]
        body += (
            [["To run such cases, name them:"], commands] if bullets and commands else [commands]
        )
        if section.folded:
            blocks += [[f"<details><summary>{section.title}</summary>"], *body, ["</details>"]]
        else:
            blocks += [[f"### {section.title}"] if section.title else [], *body]
    blocks.append([marked(line)] if (line := circumstances(report)) else [])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _table(rows: Sequence[Sequence[Text]]) -> list[str]:
    lines = [" | ".join(marked(cell).replace("|", "\\|") for cell in row) for row in rows]
    lines[1:1] = [" | ".join(["---"] * len(rows[0]))] if rows else []
    return [f"| {line} |" for line in lines]


def marked(line: Text) -> str:
    return "".join(map(_marked_piece, line))


def _marked_piece(piece: str) -> str:
    if not isinstance(piece, Code | Prose):
        return piece
    text = without_folders(plain(piece))
    if isinstance(piece, Code) or not _TAME.fullmatch(text):
        return _code_span(text)
    return _WORD.sub(_marked_word, text)


def _marked_word(found: re.Match[str]) -> str:
    word = found[0]
    if _PLAIN_WORD.fullmatch(word) or re.fullmatch(r"`[^`]+`|[,.;:]", word):
        return word
    return _code_span(word)


def _code_span(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text or not text else ""
    return f"{fence}{padding}{text}{padding}{fence}"
