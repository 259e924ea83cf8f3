"""asv's commands over stored results: `publish`, `gh-pages` and `rm`."""

import contextlib
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..git.remote import Remote
from ..history import prune, steps
from ..history import timelines as lines
from ..history.record import Combination, Record
from ..history.store import MACHINE
from ..project.project import Session
from ..site import charts, entry, libraries, output, pages
from ..support.console import count, say
from ..support.errors import Error


def build_site(session: Session, folder: Path, range_spec: str | None = None) -> None:
    conf, store = session.conf, session.store
    ids = {}
    with contextlib.suppress(Error):  # results can be published without their suite
        ids = {case.name: case.upstream_ids for case in session.suite.cases}
    with output.replacing(folder) as draft:
        with store.locked():
            say(f"Reading the results in {store.root}")
            benchmarks = store.benchmarks() or {b["name"]: b for b in session.suite.benchmarks}
            history = lines.load(
                (record for _, record in store.records()),
                benchmarks,
                session.repository,
                [branch or "main" for branch in conf.branches],
                set(session.repository.hashes(range_spec)) if range_spec else None,
            )
            paths = store.root.glob(f"*/{MACHINE}")
            machines = {path.parent.name: store.read(path, dict) for path in paths}
        if not history.lines:
            raise Error(
                f"{store.root} has no results of {session.repository.location} to publish."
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
        libraries.localize(charts.write(draft, conf, history, fits, machines))
        entry.write(draft, history, fits, conf.project_url, ids)
    say(f"The site is in {folder}")


def publish_pages(session: Session, name: str, rewrite: bool = False, push: bool = True) -> None:
    remote, folder = Remote.named(name), Path(session.conf.html_dir).absolute()
    # One lock over both, or a second publisher here could replace the folder while it is sent.
    with session.store.locked():
        build_site(session, folder)
        pages.publish(folder, remote, session.settings.pages_folder, rewrite, push)


def _publish(session: Session, args: Any) -> None:
    if args.html_dir == "":
        raise Error("-o is empty. Name a folder, or leave it out.")
    build_site(session, Path(args.html_dir or session.conf.html_dir), args.range)


def _gh_pages(session: Session, args: Any) -> None:
    publish_pages(session, "origin", args.rewrite, push=not args.no_push)


def _remove(session: Session, args: Any) -> None:
    patterns = [text.partition("=")[::2] for text in args.patterns]
    for text, (key, pattern) in zip(args.patterns, patterns, strict=True):
        if not (key and pattern.strip()):
            raise Error(f"{text!r} lacks a value, so nothing was removed. Write NAME=PATTERN.")

    def doomed(record: Record, family: str, _: Combination) -> bool:
        facts = record.header["params"] | {"benchmark": family}
        return all(
            record.commit.startswith(pattern)
            if key == "commit_hash"
            else key in facts and fnmatchcase(str(facts[key]), pattern)
            for key, pattern in patterns
        )

    prune.prune(session.store, doomed, args.y, " ".join(args.patterns))


COMMANDS: dict[str, Callable[[Session, Any], None]] = {
    "publish": _publish,
    "githubpages": _gh_pages,
    "rm": _remove,
}
