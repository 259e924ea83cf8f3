"""A report for the terminal and as Markdown. Users' text stays text in both."""

import re
from collections.abc import Sequence

from ..support.console import escaped
from .document import Code, Section, Text, heading
from .model import ErrorReport, Report
from .portable import without_folders

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(line: Text) -> str:
    return escaped(_CONTROL.sub(" ", "".join(line)))


def terminal(report: Report, sections: Sequence[Section]) -> str:
    lines = [escaped(report.summary), *map(plain, heading(report))]
    for section in (s for s in sections if s.items or s.commands):
        if section.folded:
            lines += ["", f"{section.title}: latest.md lists them"]
            continue
        lines += ["", section.title]
        for item in section.items:
            lines += [f"  {plain(item.line)}", *(f"      {plain(line)}" for line in item.details)]
        lines += [f"  {plain(command)}".rstrip() for command in section.commands]
    return "\n".join(lines)


def markdown(report: Report, sections: Sequence[Section]) -> str:
    summary, _, rest = report.summary.partition(": ")
    opening = (
        f"**{summary}:** {marked([Code(rest)])}"
        if isinstance(report, ErrorReport)
        else f"**{report.summary}**"
    )
    lines = [opening, "", *(f"- {marked(line)}" for line in heading(report))]
    for section in (s for s in sections if not s.tabled):
        body = _table(section.table)
        for item in () if section.table else section.items:
            body += [f"- {marked(item.line)}", *(f"  - {marked(line)}" for line in item.details)]
        body += [f"    {without_folders(plain(line))}".rstrip() for line in section.commands]
        if section.folded:
            lines += [
                "",
                f"<details><summary>{section.title}</summary>",
                "",
                *body,
                "",
                "</details>",
            ]
        else:
            title = ["", f"### {section.title}"] if section.title else []
            lines += [*title, "", *body]
    return "\n".join(lines) + "\n"


def _table(rows: Sequence[Sequence[Text]]) -> list[str]:
    lines = [" | ".join(marked(cell).replace("|", "\\|") for cell in row) for row in rows]
    lines[1:1] = [" | ".join(["---"] * len(rows[0]))] if rows else []
    return [f"| {line} |" for line in lines]


def marked(line: Text) -> str:
    return "".join(
        _code_span(without_folders(plain(part))) if isinstance(part, Code) else part
        for part in line
    )


def _code_span(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text or not text else ""
    return f"{fence}{padding}{text}{padding}{fence}"
