"""`torchrl-asv results`: exchanges stored results with a remote."""

from ..git.remote import Remote
from ..history import sync
from ..history.store import Store
from ..project.project import Project


def exchange(project: Project, action: str, remote: str) -> None:
    store = Store(project.results)
    with store.locked():
        {"pull": sync.pull, "push": sync.push}[action](store, Remote.named(remote))
