"""The text of a pull request's comment.

The pull request's code can write the report. So the verdict line and the commands are made anew
from its checked fields, and its text appears only as plain words or in code spans.
"""

import dataclasses
from pathlib import Path

from ..report import comparison, document, reading, render
from ..report.conclusion import concluded
from ..report.model import ComparisonReport, ErrorReport, Report, TwoCommits, replace

# GitHub counts characters, of which there are never more than bytes.
MOST_BYTES = 65_536
LONGEST_TEXT = 1000
PAGES = "torchrl-asv-profiles"


def checked(path: Path, head: str, repository: str) -> Report:
    """The report, fit to show; or one that says why there is no answer."""
    try:
        report = reading.read(path, LONGEST_TEXT)
    except reading.UnusableReportError as error:
        return ErrorReport(error=str(error)[:LONGEST_TEXT])
    if isinstance(report, ErrorReport):
        return report
    if isinstance(report, ComparisonReport) and report.shard:
        return ErrorReport(error="The report is of one shard. Merge the shards first.")
    if (measured := report.head.commit) != head:
        return ErrorReport(error=f"The report is of {measured[:12]}, and the run of {head[:12]}.")
    for side in (report.base, report.head):
        side.revision = side.commit[:12]
    if not isinstance(report, ComparisonReport):
        return report
    variables = {"TORCHRL_ASV_DEVICE": "cuda"} if report.device == "cuda" else {}
    return concluded(replace(report, variables=variables, config=None, repository=repository))


def body(report: Report, marker: str, head: str, run_url: str) -> str:
    """Long lists are cut until it fits."""
    sections = comparison.sections(report)
    notes = report.notes if isinstance(report, TwoCommits) else []
    longest = max([len(notes), *(len(s.items) + len(s.commands) + len(s.table) for s in sections)])
    footer = f"Benchmarks of {head[:12]}, from [this run]({run_url})."
    if _has_pages(report):
        footer += f" The flame graphs are in its artifact [{PAGES}]({run_url}#artifacts)."
    limit = longest
    while True:
        shown = replace(report, notes=notes[:limit]) if notes else report
        text = render.markdown(shown, [_cut(section, limit) for section in sections])
        cut = ""
        if limit < longest:
            cut = " Lists are cut short here; the run's report has them whole."
        whole = f"{marker}\n{text}\n{footer}{cut}\n".encode(errors="replace")
        if len(whole) <= MOST_BYTES or not limit:
            return whole.decode()
        limit //= 2


def _has_pages(report: Report) -> bool:
    cases = report.cases if isinstance(report, ComparisonReport) else []
    return any(row.why and row.why.page for c in cases for row in (c, *c.measures.values()))


def _cut(section: document.Section, limit: int) -> document.Section:
    left_out = len(section.items[limit:])
    items = section.items[:limit]
    if left_out:
        items.append(document.Item([f"and {left_out} more"]))
    return dataclasses.replace(
        section,
        items=items,
        commands=section.commands[:limit],
        table=section.table[: limit + 1] if limit else [],
    )
