"""`torchrl-asv schedule`: one scheduled run. Its only memory is the remote's results branch."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence

from ..engine.launch import Launch
from ..git.remote import Remote
from ..git.repository import Commit
from ..history import sync
from ..history.store import Store
from ..project import machine
from ..project.settings import AFFECTED
from ..suite.cases import OWN
from ..support.clock import clock
from ..support.console import count, duration, say
from ..support.errors import NO_ANSWER, Error
from . import publish
from .confirmation import Confirmation
from .recording import Recorder, Request
from .rota import Rota

CONFIRMING_SHARE = 0.2


def schedule(
    launch: Launch,
    remote_name: str,
    patterns: Sequence[str],
    machine_name: str | None,
    minutes: float,
    backfill: int,
    audit: int,
) -> int:
    if not (minutes >= 0 and backfill >= 0 and audit >= 1):
        raise Error("--minutes and --backfill cannot be negative, and --audit must be 1 or more.")
    project, deadline = launch.project, clock.now() + 60 * minutes
    project.refuse_variables("a scheduled run", stock=True)
    if project.settings.alerts and not os.environ.get("GITHUB_TOKEN"):
        raise Error("TORCHRL_ASV_ALERTS needs a GITHUB_TOKEN that may write issues. Set that too.")
    remote, store = Remote.named(remote_name), Store(project.results)
    by_change, host = (
        project.settings.set == AFFECTED and not patterns,
        machine.describe(machine_name),
    )
    cases = [
        c for c in (project.runnable() if by_change else project.choose(patterns)) if c.set != OWN
    ]

    @contextlib.contextmanager
    def pushing() -> Iterator[None]:
        try:
            yield
        finally:
            sync.push(store, remote, project.suite.versions)

    with project.exclusive():
        sync.pull(store, remote, project.suite.versions)
        with store.writing():
            store.register(host, project.suite)
        repository = project.repository
        say(f"Repository {repository.location}")
        request = Request(machine=machine_name, skip=("successful", "failed"), retry=True)
        recorder = Recorder(launch, request, cases, store)
        rota = Rota(launch, recorder, cases, audit) if by_change else None
        tip = repository.commit(project.branches[0])
        line = [Commit(repository, known) for known in repository.hashes(tip.hash)]
        lacking = [rota.lacking(c) if rota else len(recorder.wanted(c)) for c in line]
        places = choose(lacking, len(cases), backfill)
        say(f"{'Up to ' * by_change}{count(len(cases), 'case')} on {count(len(places), 'commit')}")

        def measure(commit: Commit) -> None:
            with pushing():
                if rota:
                    rota.measure(commit)
                else:
                    recorder.measure(commit, recorder.wanted(commit))

        # Measuring leaves a part of the time for confirming, or a busy branch would get no alert.
        reserve = 60 * minutes * CONFIRMING_SHARE
        _within([line[place] for place in places], measure, deadline - reserve)
        with pushing():
            Confirmation(launch, recorder, store, host["machine"]).run(deadline)
    found = publish.pages(project, remote_name)
    if project.settings.alerts:
        from ..github import alerts  # its library is slow to import

        to = alerts.Destination(
            project.settings.alerts, project.settings.site_url, project.conf.project_url
        )
        alerts.send(found.regressions, found.history, to, os.environ)
    return NO_ANSWER if recorder.failures else 0


def _within(commits: Sequence[Commit], measure: Callable[[Commit], None], deadline: float) -> None:
    longest = 0.0
    for done, commit in enumerate(commits):
        started = clock.now()
        if done and started + longest > deadline:
            say(
                f"The time is used up, at {duration(longest)} for a commit."
                f" Left for the next run: {count(len(commits) - done, 'commit')}"
            )
            return
        say(f"Measuring commit {done + 1} of {len(commits)}")
        measure(commit)
        say(f"{commit.label} took {clock.now() - started:.0f} s")
        longest = max(longest, clock.now() - started)


def choose(lacking: Sequence[int], cases: int, backfill: int) -> list[int]:
    """The places to measure, in order. `lacking` counts each commit's unstored cases, newest first.

    New commits go oldest first, so that a run that ends early leaves no gap. With nothing stored,
    only the newest commit is new.
    """
    newest_stored = next((place for place, n in enumerate(lacking) if n < cases), 0)
    unfinished = [place for place, n in enumerate(lacking) if n]
    new = [place for place in unfinished if place <= newest_stored]
    return new[::-1] + unfinished[len(new) :][:backfill]
