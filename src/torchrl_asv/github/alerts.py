"""Keeps one issue for each confirmed regression. GitHub's own issues are its only memory."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from github import Auth, Github, GithubException, GithubRetry
from github.Issue import Issue

from ..history.regressions import Regression, State, by_cause, pull_request
from ..history.timelines import History
from ..report import regression, render
from ..support.console import say
from ..support.errors import Error
from ..support.hashing import digest

API = "https://api.github.com"
RETRIES, LISTED_CASES = 5, 50
MARKER = re.compile(r"<!-- torchrl-asv regression (\w{40})\.\.(\w{40}) (open|settled) ([\w,]*) -->")
# Anyone can type the marker, so it counts only from these, a bot, or the token's owner.
TRUSTED = ("OWNER", "MEMBER", "COLLABORATOR")


class Destination(NamedTuple):
    """The repository that gets the issues, and the addresses that they link to."""

    repository: str
    site_url: str | None
    project_url: str


class Filed(NamedTuple):
    issue: Issue
    old: str
    new: str
    settled: bool
    cases: set[str]


def send(
    regressions: Sequence[Regression], history: History, to: Destination, environ: Mapping[str, str]
) -> None:
    url, name = environ.get("GITHUB_API_URL") or API, to.repository

    def client(*statuses: int, **limits: int) -> Github:
        retry = GithubRetry(total=RETRIES, status_forcelist=[429, *statuses], **limits)
        token = Auth.Token(environ["GITHUB_TOKEN"])
        return Github(base_url=url, auth=token, retry=retry, per_page=100, lazy=True)

    try:
        # A request that fails may still have made its issue, so that one is never repeated.
        with client(*range(500, 600)) as github, client(read=0) as once:
            filed, groups = _filed(github, name), by_cause(regressions)
            for group in groups:
                text = body(group, to.site_url, to.project_url)
                known = [each for each in filed if _matches(each, group, regressions, history)]
                if known:
                    _update(known[0], group, text)
                    filed.remove(known[0])
                elif any(each.confirmed and each.state == State.OPEN for each in group):
                    issue = once.get_repo(name).create_issue(_title(group), text)
                    say(f"Opened issue {issue.number} of {name}")
    except (GithubException, OSError) as error:
        raise Error(
            f"Not all alerts were sent: {error}\nCheck that {url} answers and that the token may"
            f" write the issues of {name}. The next run sends the rest."
        ) from None


def body(group: Sequence[Regression], site: str | None, project_url: str) -> str:
    """Text of others is in code spans, where it mentions nobody."""
    lead, (old, new) = group[0], group[0].shift.span
    keys = ",".join(_key(each) for each in group[:LISTED_CASES])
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
    lines += [f"- and {len(group) - LISTED_CASES} more"] * (len(group) > LISTED_CASES)
    lines += ["", "To reproduce it:", "", f"    {render.plain(lead.command)}", ""]
    lines.append("This issue closes when its cases recover. Once closed, it stays closed.")
    return "\n".join(lines)


def _title(group: Sequence[Regression]) -> str:
    name = re.sub(r"[^\w.]", "", group[0].shift.case.partition("(")[0])[:100]
    return f"Slower since {group[0].shift.span[1].hash[:8]}: {name}, {regression.size(group[0])}"


def _key(found: Regression) -> str:
    return digest(found.shift.case)[:8]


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
                cases = set(marker[4].split(","))
                filed.append(Filed(issue, marker[1], marker[2], marker[3] == "settled", cases))
    return filed


def _matches(
    filed: Filed, group: Sequence[Regression], regressions: Sequence[Regression], history: History
) -> bool:
    """More results may move a step by a commit or two, narrow a range or lengthen a drift."""
    old, new = (end.hash for end in group[0].shift.span)
    if (old, new) == (filed.old, filed.new):
        return True
    places = history.branches[group[0].shift.line.branch]
    if not (filed.old in places and filed.new in places and filed.cases & set(map(_key, group))):
        return False
    spans = ([end.hash for end in each.shift.span] for each in regressions)
    exact = [filed.old, filed.new] in spans  # then the issue is another group's
    return not exact and places[old] <= places[filed.new] and places[filed.old] <= places[new]


def _update(filed: Filed, group: Sequence[Regression], text: str) -> None:
    """One that we closed and a person opened again is theirs."""
    issue = filed.issue
    if issue.state != "open" or filed.settled:
        return
    if group[0].state != State.OPEN:
        issue.edit(body=text, state="closed", state_reason="completed")
        say(f"Closed issue {issue.number}, whose regression is {group[0].state}")
    elif issue.body.replace("\r\n", "\n") != text:
        issue.edit(body=text)
        say(f"Updated issue {issue.number}")
