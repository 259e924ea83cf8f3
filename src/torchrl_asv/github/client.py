"""A client of GitHub's API that repeats requests as GitHub's guide to rate limits asks."""

import time
from typing import Any

from github import Auth, Github, GithubRetry

RETRIES = 5
METHODS = frozenset({"GET", "POST", "PATCH", "DELETE"})
TOO_MANY_REQUESTS = 429
RATE_LIMITS = (403, 429)
SERVER_ERRORS = range(500, 600)
# The first wait, where the reply names none. Each further one is twice as long.
RATE_LIMIT_SECONDS, ERROR_SECONDS = 60, 2


class Retry(GithubRetry):
    def get_retry_after(self, response: Any) -> float | None:
        if (stated := super().get_retry_after(response)) is not None:
            return stated
        reset = response.headers.get("X-RateLimit-Reset", "")
        if response.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
            return max(0, int(reset) - time.time()) + 1
        return None

    def get_backoff_time(self) -> float:
        limited = self.history[-1].status in RATE_LIMITS
        return (RATE_LIMIT_SECONDS if limited else ERROR_SECONDS) * 2 ** (len(self.history) - 1)


def client(url: str, token: str, repeatable: bool = True) -> Github:
    """Unless requests are `repeatable`, only one that was refused for its rate is sent again."""
    if repeatable:
        statuses, reads = [TOO_MANY_REQUESTS, *SERVER_ERRORS], None
    else:
        statuses, reads = [TOO_MANY_REQUESTS], 0
    retry = Retry(total=RETRIES, status_forcelist=statuses, allowed_methods=METHODS, read=reads)
    return Github(base_url=url, auth=Auth.Token(token), retry=retry, per_page=100, lazy=True)
