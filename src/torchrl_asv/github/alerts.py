"""Keeps one issue for each confirmed regression. GitHub's own issues are its only memory."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from github import Github, GithubException
from github.Issue import Issue

from ..history.regressions import Regression, State, by_cause, pull_request
from ..history.timelines import History
from ..report import regression, render
from ..support.console import say
from ..support.errors import Error
from ..support.hashing import digest
from .client import client

API = "https://api.github.com"
LISTED_CASES = 50
MARKER = re.compile(r"<!-- torchrl-asv regression (\w{40})\.\.(\w{40}) (open|settled) ([\w,]*) -->")
# Anyone can type the marker, so it counts only from these, a bot, or the token's owner.
TRUSTED = ("OWNER", "MEMBER", "COLLABORATOR")


class Destination(NamedTuple):
    """The repository that gets the issues, and the addresses that they link to."""

    repository: str
    site_url: str
    project_url: str


class Filed(NamedTuple):
    issue: Issue
    old: str
    new: str
    # Whether it is open and ours to edit. One that we closed and a person opened again is theirs.
    kept_up: bool
    cases: set[str]


def send(
    regressions: Sequence[Regression], history: History, to: Destination, environ: Mapping[str, str]
) -> None:
    url, name = environ.get("GITHUB_API_URL") or API, to.repository
    token = environ["GITHUB_TOKEN"]
    try:
        # A request that fails may still have made its issue, so that one is never repeated.
        with client(url, token) as github, client(url, token, repeatable=False) as once:
            filed, groups = _filed(github, name), by_cause(regressions)
            for group in groups:
                text = body(group, to.site_url, to.project_url)
                known = [each for each in filed if _matches(each, group, regressions, history)]
                if known:
                    filed.remove(known[0])
                    if known[0].kept_up:
                        _update(known[0].issue, group[0].state, text)
                elif any(each.shift.confirmed and each.state == State.OPEN for each in group):
                    issue = once.get_repo(name).create_issue(_title(group), text)
                    say(f"Opened issue {issue.number} of {name}")
            for gone in filed:
                if gone.kept_up:
                    _close_unlisted(gone.issue, _why_unlisted(gone, history))
    except (GithubException, OSError) as error:
        raise Error(
            f"Not all alerts were sent: {error}\nCheck that {url} answers and that the token may"
            f" write the issues of {name}. The next run sends the rest."
        ) from None


def body(group: Sequence[Regression], site: str, project_url: str) -> str:
    """Text of others is in code spans, where it mentions nobody."""
    lead, (old, new) = group[0], group[0].shift.span
    keys = ",".join(_key(each.shift.case) for each in group[:LISTED_CASES])
    state = "open" if lead.state == State.OPEN else "settled"
    links = [f"[commit]({project_url}/commit/{new.hash})"]
    if lead.commits[1:]:
        links = [f"[commits]({project_url}/compare/{old.hash}...{new.hash})"]
    elif number := pull_request(new):
        links.append(f"[pull request]({project_url}/pull/{number})")
    lines = [f"<!-- torchrl-asv regression {old.hash}..{new.hash} {state} {keys} -->"]
    lines += [f"{render.marked(regression.cause(lead))} ({', '.join(links)})", ""]
    for each in group[:LISTED_CASES]:
        chart = f" ([chart]({site}{regression.address(each.shift)}))" if site else ""
        lines.append(f"- {render.marked(regression.line(each))}{chart}")
    if len(group) > LISTED_CASES:
        lines.append(f"- and {len(group) - LISTED_CASES} more")
    lines += ["", "To reproduce it:", "", f"    {render.plain(lead.command)}", ""]
    lines.append("This issue closes when its cases recover. Once closed, it stays closed.")
    return "\n".join(lines)


def _title(group: Sequence[Regression]) -> str:
    name = re.sub(r"[^\w.]", "", group[0].shift.case.partition("(")[0])[:100]
    return f"Slower since {group[0].shift.span[1].hash[:8]}: {name}, {regression.size(group[0])}"


def _key(case: str) -> str:
    return digest(case)[:8]


def _filed(github: Github, name: str) -> list[Filed]:
    """The oldest first."""
    login = None
    with contextlib.suppress(GithubException):  # a workflow's token has no user
        login = github.get_user().login
    filed = []
    for issue in github.get_repo(name).get_issues(state="all", direction="asc"):
        if marker := MARKER.match(issue.body or ""):
            user = issue.user
            if user.login == login or user.type == "Bot" or issue.author_association in TRUSTED:
                old, new, state, cases = marker.groups()
                kept_up = issue.state == state == "open"
                filed.append(Filed(issue, old, new, kept_up, set(cases.split(","))))
    return filed


def _matches(
    filed: Filed, group: Sequence[Regression], regressions: Sequence[Regression], history: History
) -> bool:
    """More results may move a step by a commit or two, narrow a range or lengthen a drift."""
    old, new = group[0].shift.hashes
    if (old, new) == (filed.old, filed.new):
        return True
    places = history.branches[group[0].shift.line.branch]
    shares_a_case = any(_key(each.shift.case) in filed.cases for each in group)
    if not (filed.old in places and filed.new in places and shares_a_case):
        return False
    if any(each.shift.hashes == (filed.old, filed.new) for each in regressions):
        return False  # the issue is another group's
    return places[old] <= places[filed.new] and places[filed.old] <= places[new]


def _update(issue: Issue, state: State, text: str) -> None:
    if state != State.OPEN:
        issue.edit(body=text, state="closed", state_reason="completed")
        say(f"Closed issue {issue.number}, whose regression is {state}")
    elif issue.body.replace("\r\n", "\n") != text:
        issue.edit(body=text)
        say(f"Updated issue {issue.number}")


def _close_unlisted(issue: Issue, reason: str) -> None:
    """For an issue whose regression has left the list without recovering."""
    body = f"{issue.body.replace(' open ', ' settled ', 1)}\n\n**Closed, because {reason}.**"
    issue.edit(body=body, state="closed", state_reason="not_planned")
    say(f"Closed issue {issue.number}, because {reason}")


def _why_unlisted(filed: Filed, history: History) -> str:
    ends = {filed.old, filed.new}
    if not any(ends <= places.keys() for places in history.branches.values()):
        return "its commits are on no measured branch any more"
    names = [name for name in history.cases if _key(name) in filed.cases]
    if any(line.restarted.intersection(names) for line in history.lines):
        return "its cases now measure other work, so their series restarted"
    for points in (line.series.get(name, []) for line in history.lines for name in names):
        values = [point for point in points if point.value is not None]
        at_ends = [point for point in values if point.revision.hash in ends]
        if len(at_ends) == len(ends):
            if at_ends[-1].reference != values[-1].reference:
                return "its series restarted with a new reference"
            return "later results or the config's filters no longer show it as a regression"
    return "its results were pruned"
