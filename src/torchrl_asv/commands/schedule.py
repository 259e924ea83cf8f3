"""`torchrl-asv schedule`: one scheduled run. Its only memory is the remote's results branch."""

import argparse
import time
from collections.abc import Sequence
from typing import Any

from asv.commands.run import Run
from asv.console import log

from ..git.remote import Remote
from ..git.repository import Commit
from ..history import sync
from ..project import machine
from ..project.environment import one_environment
from ..project.project import Session
from ..support.console import count, duration, say
from ..support.errors import NO_ANSWER
from . import publish as stored
from .run import Recorder, register


def run(
    session: Session,
    remote_name: str,
    patterns: Sequence[str],
    machine_name: str | None,
    minutes: float,
    backfill: int,
) -> int:
    deadline = time.monotonic() + 60 * minutes
    session.refuse_variables("a scheduled run", stock=True)
    remote, host, store = Remote.named(remote_name), vars(machine.load(machine_name)), session.store
    cases = session.choose(patterns)
    log.enable()
    with session.exclusive():
        with store.locked():
            sync.pull(store, remote)
            register(session, host)
        say(f"Repository {session.repository.location}")
        recorder = Recorder(one_environment(session.conf, None), _arguments(), host)
        tip = session.repository.commit(session.conf.branches[0] or "main")
        line = [Commit(session.repository, known) for known in session.repository.hashes(tip.hash)]
        places = choose([len(recorder.wanted(commit)) for commit in line], len(cases), backfill)
        say(f"{count(len(cases), 'case')} on {count(len(places), 'commit')}")
        longest = 0.0
        for done, commit in enumerate(line[place] for place in places):
            started = time.monotonic()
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
            longest = max(longest, time.monotonic() - started)
    with store.locked():
        sync.push(store, remote)  # what an earlier run in this folder could not send
    stored.publish_pages(session, remote_name)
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


def _arguments() -> Any:
    """Those of `asv run --skip-existing`."""
    commands = argparse.ArgumentParser().add_subparsers()
    return Run.setup_arguments(commands).parse_args(["--skip-existing"])
