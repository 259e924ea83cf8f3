"""`torchrl-asv schedule`: one scheduled run. Its only memory is the remote's results branch."""

from collections.abc import Sequence

from ..engine.launch import Launch
from ..git.remote import Remote
from ..git.repository import Commit
from ..history import sync
from ..history.store import Store
from ..project import machine
from ..suite.cases import OWN
from ..support.clock import clock
from ..support.console import count, duration, say
from ..support.errors import NO_ANSWER, Error
from . import publish
from .run import Recorder, Request


def schedule(
    launch: Launch,
    remote_name: str,
    patterns: Sequence[str],
    machine_name: str | None,
    minutes: float,
    backfill: int,
) -> int:
    if not (minutes >= 0 and backfill >= 0):
        raise Error("--minutes and --backfill cannot be negative. Give 0 or more.")
    project, deadline = launch.project, clock.now() + 60 * minutes
    project.refuse_variables("a scheduled run", stock=True)
    remote, store, cases = (
        Remote.named(remote_name),
        Store(project.results),
        [case for case in project.choose(patterns) if case.set != OWN],
    )
    with project.exclusive():
        with store.locked():
            sync.pull(store, remote)
            store.register(machine.describe(machine_name), project.suite)
        repository = project.repository
        say(f"Repository {repository.location}")
        request = Request(machine=machine_name, skip=("successful", "failed"))
        recorder = Recorder(launch, request, cases, store)
        tip = repository.commit(project.branches[0])
        line = [Commit(repository, known) for known in repository.hashes(tip.hash)]
        places = choose([len(recorder.wanted(commit)) for commit in line], len(cases), backfill)
        say(f"{count(len(cases), 'case')} on {count(len(places), 'commit')}")
        longest = 0.0
        for done, commit in enumerate(line[place] for place in places):
            started = clock.now()
            if done and started + longest > deadline:
                say(
                    f"The time is used up, at {duration(longest)} for a commit."
                    f" Left for the next run: {count(len(places) - done, 'commit')}"
                )
                break
            say(f"Measuring commit {done + 1} of {len(places)}")
            try:
                recorder.measure(commit, recorder.wanted(commit))
            finally:
                with store.locked():
                    sync.push(store, remote)
            longest = max(longest, clock.now() - started)
    with store.locked():
        sync.push(store, remote)  # what an earlier run in this folder could not send
    publish.pages(project, remote_name)
    return NO_ANSWER if recorder.failures else 0


def choose(lacking: Sequence[int], cases: int, backfill: int) -> list[int]:
    """The places to measure, in order. `lacking` counts each commit's unstored cases, newest first.

    New commits go oldest first, so that a run that ends early leaves no gap. With nothing stored,
    only the newest commit is new.
    """
    newest_stored = next((place for place, n in enumerate(lacking) if n < cases), 0)
    unfinished = [place for place, n in enumerate(lacking) if n]
    new = [place for place in unfinished if place <= newest_stored]
    return new[::-1] + unfinished[len(new) :][:backfill]
