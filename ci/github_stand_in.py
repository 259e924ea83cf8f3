"""A local stand-in for the few routes of GitHub's REST API that comments and alerts use."""

import contextlib
import itertools
import json
import re
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

REPOSITORY, FORK, BRANCH = "upstream/rl", "fork/rl", "feature"
TOKEN, BOT = "a-token", "github-actions[bot]"
MOST_CHARACTERS, PER_PAGE, MOST_PER_PAGE = 65_536, 30, 100

# Status, headers, and what the body holds.
Reply = tuple[int, dict[str, str], Any]


class GitHub:
    def __init__(self) -> None:
        self.url = ""
        self.pulls: list[dict[str, Any]] = []
        self.comments: dict[int, dict[str, Any]] = {}
        self.issues: list[dict[str, Any]] = []
        # After so many more issues, one is made and its reply is lost.
        self.lose_reply_after = -1
        # Given in turn, in place of the next replies.
        self.faults: list[Reply] = []
        # With a method here, only its requests get them.
        self.faulty_method = ""
        self._ids = itertools.count(1)

    @property
    def root(self) -> str:
        return f"{self.url}/repos/{REPOSITORY}"

    def open_pull(self, head: str, repository: str = FORK) -> int:
        number = len(self.pulls) + 1
        label = f"{repository.partition('/')[0]}:{BRANCH}"
        links = {
            "url": f"{self.root}/pulls/{number}",
            "issue_url": f"{self.root}/issues/{number}",
        }
        tip = {"sha": head, "label": label, "repo": {"full_name": repository}}
        self.pulls.append({"number": number, "state": "open", "head": tip, **links})
        return number

    def add_comment(self, number: int, body: str, login: str = BOT) -> dict[str, Any]:
        key = next(self._ids)
        self.comments[key] = {
            "id": key,
            "url": f"{self.root}/issues/comments/{key}",
            "issue_url": f"{self.root}/issues/{number}",
            "user": {"login": login},
            "body": body,
        }
        return self.comments[key]

    def add_issue(self, title: str, body: str, login: str = BOT) -> dict[str, Any]:
        number = len(self.issues) + 1
        user = {"login": login, "type": "Bot" if login == BOT else "User"}
        facts = {"number": number, "url": f"{self.root}/issues/{number}", "state": "open"}
        self.issues.append(
            facts | {"title": title, "body": body, "user": user, "author_association": "NONE"}
        )
        return self.issues[-1]

    def variables(
        self, head: str, event_file: Path, workflow: int = 1, conclusion: str = "success"
    ) -> dict[str, str]:
        """Those of a job that starts when a run on `head` has ended."""
        run = {
            "event": "pull_request",
            "workflow_id": workflow,
            "conclusion": conclusion,
            "html_url": f"{self.url}/{REPOSITORY}/actions/runs/1",
            "head_sha": head,
            "head_branch": BRANCH,
            "head_repository": {"full_name": FORK},
            "pull_requests": [],
        }
        event = {"workflow_run": run, "repository": {"full_name": REPOSITORY}}
        event_file.write_text(json.dumps(event))
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_EVENT_PATH": str(event_file),
            "GITHUB_TOKEN": TOKEN,
        }

    def answer(self, method: str, target: str, authorization: str, sent: Any) -> Reply:
        if self.faults and self.faulty_method in ("", method):
            return self.faults.pop(0)
        if authorization.partition(" ")[2] != TOKEN:
            return 401, {}, {"message": "Bad credentials"}
        if sent and len(sent["body"]) > MOST_CHARACTERS:
            return 422, {}, {"message": "Body is too long (maximum is 65536 characters)"}
        address = urlsplit(target)
        route = f"{method} {address.path.removeprefix(f'/repos/{REPOSITORY}/')}"
        query = dict(parse_qsl(address.query))
        if route == "GET pulls":
            wanted = query["state"], query["head"]
            pulls = [p for p in self.pulls if (p["state"], p["head"]["label"]) == wanted]
            return self._page(address.path, query, pulls)
        if route == "GET /user":
            return 403, {}, {"message": "Resource not accessible by integration"}
        if route == "GET issues":
            issues = [issue for issue in self.issues if query["state"] in ("all", issue["state"])]
            return self._page(address.path, query, issues)
        if route == "POST issues":
            made = self.add_issue(sent["title"], sent["body"])
            self.lose_reply_after -= 1
            return (
                (502, {}, {"message": "Bad gateway"})
                if self.lose_reply_after == -1
                else (201, {}, made)
            )
        if found := re.fullmatch(r"PATCH issues/(\d+)", route):
            self.issues[int(found[1]) - 1] |= sent
            return 200, {}, self.issues[int(found[1]) - 1]
        if found := re.fullmatch(r"(GET|POST) issues/(\d+)/comments", route):
            if method == "POST":
                return 201, {}, self.add_comment(int(found[2]), sent["body"])
            issue = f"{self.root}/issues/{found[2]}"
            comments = [c for c in self.comments.values() if c["issue_url"] == issue]
            return self._page(address.path, query, comments)
        if found := re.fullmatch(r"(PATCH|DELETE) issues/comments/(\d+)", route):
            if method == "DELETE":
                del self.comments[int(found[2])]
                return 204, {}, None
            self.comments[int(found[2])]["body"] = sent["body"]
            return 200, {}, self.comments[int(found[2])]
        return 404, {}, {"message": "Not Found"}

    def _page(self, path: str, query: dict[str, str], rows: list[Any]) -> Reply:
        size = min(int(query.get("per_page", PER_PAGE)), MOST_PER_PAGE)
        page = int(query.get("page", 1))
        following = f"{self.url}{path}?{urlencode(query | {'page': str(page + 1)})}"
        headers = {"Link": f'<{following}>; rel="next"'} if rows[page * size :] else {}
        return 200, headers, rows[(page - 1) * size : page * size]


@contextlib.contextmanager
def serving() -> Iterator[GitHub]:
    github = GitHub()

    class Handler(BaseHTTPRequestHandler):
        def reply(self) -> None:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, data = github.answer(
                self.command,
                self.path,
                self.headers.get("Authorization", ""),
                json.loads(sent or "null"),
            )
            body = b"" if data is None else json.dumps(data).encode()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PATCH = do_DELETE = reply

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        github.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()
