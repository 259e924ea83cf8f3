"""`asv publish` and `asv gh-pages`: the site, from the stored results."""

import contextlib
from pathlib import Path

from ..git.remote import Remote
from ..history import steps, timelines
from ..history.store import MACHINE, Store
from ..project.project import Project
from ..site import charts, entry, libraries, output
from ..site import pages as site_pages
from ..support.console import count, say
from ..support.errors import Error


def publish(project: Project, folder: str | None, range_spec: str | None) -> None:
    if folder == "":
        raise Error("-o is empty. Name a folder, or leave it out.")
    _build(project, Store(project.results), Path(folder or project.conf.html_dir), range_spec)


def _build(project: Project, store: Store, folder: Path, range_spec: str | None = None) -> None:
    conf = project.conf
    ids = {}
    with contextlib.suppress(Error):  # results can be published without their suite
        ids = {case.name: case.upstream_ids for case in project.suite.cases}
    with output.replacing(folder) as draft:
        with store.locked():
            say(f"Reading the results in {store.root}")
            benchmarks = store.benchmarks() or {b["name"]: b for b in project.suite.benchmarks}
            history = timelines.load(
                (record for _, record in store.records()),
                benchmarks,
                project.repository,
                project.branches,
                set(project.repository.hashes(range_spec)) if range_spec else None,
            )
            paths = store.root.glob(f"*/{MACHINE}")
            machines = {path.parent.name: store.read(path, dict) for path in paths}
        if not history.lines:
            raise Error(
                f"{store.root} has no results of {project.repository.location} to publish."
                " `asv run` stores some, and `torchrl-asv results pull` fetches a remote's."
            )
        say(
            f"Finding the steps in {count(sum(len(line.series) for line in history.lines), 'line')}"
        )
        timed = {
            name: benchmarks[case.family].get("type") == "time"
            for name, case in history.cases.items()
        }
        fits = [
            {name: steps.levels(points, timed[name]) for name, points in line.series.items()}
            for line in history.lines
        ]
        say("Writing the charts and the entry page")
        libraries.localize(
            charts.write(draft, conf, project.repository.path, history, fits, machines)
        )
        entry.write(draft, history, fits, conf.project_url, ids)
    say(f"The site is in {folder}")


def pages(project: Project, name: str, rewrite: bool = False, push: bool = True) -> None:
    remote, folder = Remote.named(name), Path(project.conf.html_dir).absolute()
    store = Store(project.results)
    # One lock over both, or a second publisher here could replace the folder while it is sent.
    with store.locked():
        _build(project, store, folder)
        site_pages.publish(folder, remote, project.settings.pages_folder, rewrite, push)
