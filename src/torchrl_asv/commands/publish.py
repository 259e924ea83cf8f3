"""`asv publish` and `asv gh-pages`: the site, from the stored results."""

from pathlib import Path

from ..history.store import Store
from ..project.project import Project
from ..site import publishing
from ..support.errors import Error


def publish(project: Project, folder: str | None, range_spec: str | None) -> None:
    if folder == "":
        raise Error("-o is empty. Name a folder, or leave it out.")
    target = Path(folder or project.conf.html_dir)
    publishing.build(project, Store(project.results), target, range_spec)


def gh_pages(project: Project, remote: str, rewrite: bool = False, push: bool = True) -> None:
    publishing.to_pages(project, remote, rewrite, push)
