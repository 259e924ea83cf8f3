"""`torchrl-asv results`: exchanges stored results with a remote."""

import contextlib

from ..git.remote import Remote
from ..history import sync
from ..history.store import Store
from ..project.project import Project
from ..support.errors import Error


def exchange(project: Project, action: str, remote: str) -> None:
    store, current = Store(project.results), {}
    with contextlib.suppress(Error):  # results can be exchanged without their suite
        current = project.suite.versions
    {"pull": sync.pull, "push": sync.push}[action](store, Remote.named(remote), current)
