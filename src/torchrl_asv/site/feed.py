"""The Atom feed: an entry for each cause of regressions, as the alerts have an issue."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from ..history.regressions import Regression, by_cause, pull_request
from ..history.timelines import Revision
from ..report import regression
from ..report.render import plain
from ..support.hashing import digest

# asv's pages link to this name.
FILE = "regressions.xml"
ENTRIES = 100


def write(folder: Path, regressions: Sequence[Regression], site: str, project_url: str) -> None:
    """A step of a scheduled run waits for its confirmation. `site` may be empty."""
    groups = [
        group
        for group in by_cause(regressions)
        if any(each.shift.confirmed or not each.shift.after.points[0].why for each in group)
    ]
    groups = sorted(groups, key=lambda group: -_latest(group).order)[:ENTRIES]
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    newest = _updated(groups[0]) if groups else _moment(0)
    _fill(
        feed,
        site or "./",
        id=f"urn:torchrl-asv:{digest(project_url)}",
        title="TorchRL regressions",
        updated=newest,
    )
    SubElement(SubElement(feed, "author"), "name").text = "torchrl-asv"
    for group in groups:
        lead, new = group[0], group[0].shift.span[1]
        number = pull_request(new) if len(lead.commits) == 1 else None
        lines = [plain(regression.line(each)) for each in group]
        lines.append(f"{project_url}/commit/{new.hash}")
        if number:
            lines.append(f"{project_url}/pull/{number}")
        _fill(
            SubElement(feed, "entry"),
            f"{site or './'}{regression.address(lead.shift)}",
            id=f"urn:torchrl-asv:{lead.commits[0]}:{new.hash}",
            title=f"{regression.size(lead)}, {lead.state}: {plain(regression.cause(lead))}",
            updated=_updated(group),
            content="\n".join([*lines, plain(lead.command)]),
        )
    ElementTree(feed).write(folder / FILE, "utf-8", xml_declaration=True)


def _fill(parent: Element, link: str, **texts: str) -> None:
    SubElement(parent, "link", href=link)
    for tag, text in texts.items():
        SubElement(parent, tag).text = text


def _updated(group: Sequence[Regression]) -> str:
    return _moment(_latest(group).timestamp)


def _latest(group: Sequence[Regression]) -> Revision:
    points = (each.recovery or each.shift.after.points[0] for each in group)
    return max((point.revision for point in points), key=lambda revision: revision.order)


def _moment(seconds: int) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat()
