"""`asv publish` and `asv gh-pages`: the site, from the stored results."""

from pathlib import Path

from ..git.remote import Remote
from ..history import analysis
from ..history.analysis import Analysis
from ..history.store import Store
from ..project.project import Project
from ..site import charts, entry, feed, libraries, output
from ..site import pages as site_pages
from ..support.console import say
from ..support.errors import Error
from ..support.memory import uncollected


def publish(project: Project, folder: str | None, range_spec: str | None) -> None:
    if folder == "":
        raise Error("-o is empty. Name a folder, or leave it out.")
    _build(project, Store(project.results), Path(folder or project.conf.html_dir), range_spec)


@uncollected()
def _build(project: Project, store: Store, folder: Path, range_spec: str | None = None) -> Analysis:
    conf = project.conf
    with store.locked(), output.replacing(folder) as draft:
        only = set(project.repository.hashes(range_spec)) if range_spec else None
        found = analysis.analyse(project, store, only)
        machines = {line.machine: store.machine(line.machine) for line in found.history.lines}
        analysis.require_results(found, project, store)
        for note in found.notes:
            say(note)
        say("Writing the charts and the entry page")
        page = charts.write(
            draft, conf, project.repository.path, found.history, found.fits, machines
        )
        libraries.localize(page)
        entry.write(draft, found, conf.project_url)
        feed.write(draft, found.regressions, project.settings.site_url or "", conf.project_url)
    say(f"The site is in {folder}")
    return found


def pages(project: Project, name: str, rewrite: bool = False, push: bool = True) -> Analysis:
    remote, folder = Remote.named(name), Path(project.conf.html_dir).absolute()
    store = Store(project.results)
    # One lock over both, or a second publisher here could replace the folder while it is sent.
    with store.locked():
        found = _build(project, store, folder)
        site_pages.publish(folder, remote, project.settings.pages_folder, rewrite, push)
    return found


def gh_pages(project: Project, name: str, rewrite: bool = False, push: bool = True) -> None:
    pages(project, name, rewrite, push)
