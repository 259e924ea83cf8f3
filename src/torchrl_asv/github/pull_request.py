"""Keeps one comment on the pull request that a finished workflow run measured."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from github import Github, GithubException
from github.PullRequest import PullRequest

from ..report.model import ErrorReport
from ..support.console import say
from ..support.errors import NO_ANSWER, Error
from . import comment
from .client import client

VARIABLES = ("GITHUB_EVENT_PATH", "GITHUB_API_URL", "GITHUB_TOKEN")
# The conclusions of a run that measured nothing, and that is no fault of the pull request.
UNMEASURED = ("skipped", "cancelled", "action_required")


@dataclass(frozen=True)
class Run:
    """What GitHub itself says of the run. Nothing here comes from the report."""

    repository: str
    workflow: int
    url: str
    head: str
    head_repository: str
    head_branch: str
    conclusion: str

    @classmethod
    def of_event(cls, path: Path) -> "Run":
        try:
            event = json.loads(path.read_bytes())
            run = event["workflow_run"]
            if run["event"] != "pull_request":
                raise Error(f"The run was started by {run['event']!r}, not by a pull request.")
            return cls(
                event["repository"]["full_name"],
                run["workflow_id"],
                run["html_url"],
                run["head_sha"],
                run["head_repository"]["full_name"],
                run["head_branch"],
                run.get("conclusion") or "",
            )
        except (ValueError, KeyError, TypeError) as error:
            raise Error(
                f"{path} is not a workflow_run event ({error!r}). Comment from a workflow that"
                " starts `on: workflow_run`."
            ) from None

    @property
    def marker(self) -> str:
        """Each calling workflow, such as one for CPU and one for CUDA, has its own comment."""
        return f"<!-- torchrl-asv {self.workflow} -->"


def report_to(path: Path, author: str, environ: Mapping[str, str]) -> int:
    if unset := [name for name in VARIABLES if not environ.get(name)]:
        raise Error(f"Set {' and '.join(unset)}, as the comment workflow does.")
    run = Run.of_event(Path(environ["GITHUB_EVENT_PATH"]))
    if run.conclusion in UNMEASURED:
        say(f"The run ended as {run.conclusion}, so it gets no comment.")
        return 0
    report = comment.checked(path, run.head, run.repository)
    text = comment.body(report, run.marker, run.head, run.url)
    url = environ["GITHUB_API_URL"]
    try:
        with client(url, environ["GITHUB_TOKEN"]) as github:
            pulls = _pulls(github, run)
            for pull in pulls:
                _keep_one(pull, author, run.marker, text)
                say(f"Commented on pull request {pull.number}")
    except (GithubException, OSError) as error:
        raise Error(
            f"The comment was not made: {error}\nCheck that {url} answers and that the job has"
            " `pull-requests: write`, then run it again."
        ) from None
    if not pulls:
        say(f"No open pull request has {run.head[:12]} as its head now, so none gets a comment.")
    if isinstance(report, ErrorReport):
        say(f"No answer: {report.error!r}")  # on one line, or a runner could obey it
        return NO_ANSWER
    return 0


def _pulls(github: Github, run: Run) -> list[PullRequest]:
    """The event lists no pull request from a fork, so look it up by its branch."""
    head = f"{run.head_repository.partition('/')[0]}:{run.head_branch}"
    return [
        pull
        for pull in github.get_repo(run.repository).get_pulls(state="open", head=head)
        if pull.head.sha == run.head
        and pull.head.repo
        and pull.head.repo.full_name == run.head_repository
    ]


def _keep_one(pull: PullRequest, author: str, marker: str, text: str) -> None:
    """Anyone can type the marker, so the author counts too."""
    ours = [
        found
        for found in pull.get_issue_comments()
        if found.user and found.user.login == author and found.body.startswith(marker)
    ]
    if not ours:
        pull.create_issue_comment(text)
        return
    ours[0].edit(text)
    for double in ours[1:]:  # left by a request that was repeated
        double.delete()
