"""Builds the whole site from the stored results, and sends it to a remote."""

from pathlib import Path

from ..git.remote import Remote
from ..history import analysis
from ..history.analysis import Analysis
from ..history.store import Store
from ..project.project import Project
from ..suite import upstream
from ..support.console import say
from ..support.memory import uncollected
from . import charts, entry, failures, feed, libraries, output, pages


@uncollected()
def build(project: Project, store: Store, folder: Path, range_spec: str | None = None) -> Analysis:
    conf = project.conf
    with store.locked(), output.replacing(folder) as draft:
        only = set(project.repository.hashes(range_spec)) if range_spec else None
        found = analysis.analyse(project, store, only)
        machines = {line.machine: store.machine(line.machine) for line in found.history.lines}
        analysis.require_results(found, project, store)
        for note in found.notes:
            say(note)
        say("Writing the charts and the entry page")
        page = charts.write(draft, conf, project.repository.path, found, machines)
        libraries.localize(page)
        failed = list(failures.among(found.history))
        tests = upstream.test_files(project.suite_folder)
        entry.write(draft, found, failed, machines, conf.project_url, tests)
        feed.write(draft, found, failed, project.settings.site_url, conf.project_url)
    say(f"The site is in {folder}")
    return found


def to_pages(project: Project, name: str, rewrite: bool = False, push: bool = True) -> Analysis:
    """Build the site, and put it on the gh-pages branch of the remote `name`."""
    remote = Remote.named(name)
    folder = Path(project.conf.html_dir).absolute()
    store = Store(project.results)
    # One lock over both, or a second publisher here could replace the folder while it is sent.
    with store.locked():
        found = build(project, store, folder)
        pages.publish(folder, remote, project.settings.pages_folder, rewrite, push)
    return found
