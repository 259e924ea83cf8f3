"""The Atom feed: an entry for each cause of regressions, as the alerts have, and of failures."""

import datetime
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement

from ..history.analysis import Analysis
from ..history.regressions import Regression, by_cause, pull_request
from ..history.timelines import Point, Revision
from ..report import regression
from ..report.render import plain
from ..support.console import count
from ..support.hashing import digest
from .failures import Failure, by_commits
from .names import case_address

# asv's pages link to this name.
FILE = "regressions.xml"
ENTRIES = 100


class _Entry(NamedTuple):
    id: str
    title: str
    address: str
    lines: list[str]
    # The last commit at which something happened to it.
    latest: Revision


def write(
    folder: Path, found: Analysis, failures: Sequence[Failure], site: str, project_url: str
) -> None:
    """A step of a scheduled run waits for its confirmation. `site` may be empty."""
    entries = [
        _of_regressions(group, project_url)
        for group in by_cause(found.regressions)
        if any(each.shift.confirmed or not each.shift.after.points[0].why for each in group)
    ]
    entries += [_of_failures(group, project_url) for group in by_commits(failures)]
    entries = sorted(entries, key=lambda entry: -entry.latest.order)[:ENTRIES]
    newest = entries[0].latest if entries else found.history.lines[0].revisions[-1]
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _fill(
        feed,
        site or "./",
        id=f"urn:torchrl-asv:{digest(project_url)}",
        title="TorchRL regressions",
        updated=_moment(newest.timestamp),
    )
    SubElement(SubElement(feed, "author"), "name").text = "torchrl-asv"
    for entry in entries:
        _fill(
            SubElement(feed, "entry"),
            f"{site or './'}{entry.address}",
            id=f"urn:torchrl-asv:{entry.id}",
            title=entry.title,
            updated=_moment(entry.latest.timestamp),
            content="\n".join(entry.lines),
        )
    ElementTree(feed).write(folder / FILE, "utf-8", xml_declaration=True)


def _of_regressions(group: Sequence[Regression], project_url: str) -> _Entry:
    lead, (old, new) = group[0], group[0].shift.span
    lines = [plain(regression.line(each)) for each in group]
    if len(lead.commits) > 1:
        lines.append(f"{project_url}/compare/{old.hash}...{new.hash}")
    else:
        lines.append(f"{project_url}/commit/{new.hash}")
        if number := pull_request(new):
            lines.append(f"{project_url}/pull/{number}")
    return _Entry(
        f"{lead.commits[0]}:{new.hash}",
        f"{regression.size(lead)}, {lead.state}: {plain(regression.cause(lead))}",
        regression.address(lead.shift),
        [*lines, plain(lead.command)],
        _latest(each.recovery or each.shift.after.points[0] for each in group),
    )


def _of_failures(group: Sequence[Failure], project_url: str) -> _Entry:
    lead, (old, new) = group[0], group[0].span
    lines = [plain(f"{each.case} on {each.line.machine}: {each.remark}") for each in group]
    return _Entry(
        f"failure:{digest(lead.line.machine, lead.line.environment, lead.line.branch)}"
        f":{old.hash}:{new.hash}",
        f"{count(len(group), 'case')} failing, {lead.state}: {old.hash[:8]}..{new.hash[:8]}",
        case_address(lead.line, lead.case, new),
        [*lines, f"{project_url}/compare/{old.hash}...{new.hash}", plain(lead.command)],
        _latest(each.recovery or each.first for each in group),
    )


def _fill(parent: Element, link: str, **texts: str) -> None:
    SubElement(parent, "link", href=link)
    for tag, text in texts.items():
        SubElement(parent, tag).text = text


def _latest(points: Iterable[Point]) -> Revision:
    return max((point.revision for point in points), key=lambda revision: revision.order)


def _moment(seconds: int) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat()
