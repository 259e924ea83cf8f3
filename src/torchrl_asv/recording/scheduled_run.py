"""The measuring of one scheduled run: new commits, some old ones, then checks of new steps."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..engine.context import RunContext
from ..git.remote import Remote
from ..git.repository import Commit
from ..history import sync
from ..history.store import Store
from ..project import eras, machine
from ..suite.cases import OWN
from ..support.clock import clock
from ..support.console import count, duration, say
from ..support.errors import Error
from . import planning
from .case_choice import CaseChoice
from .confirmation import Confirmation
from .recorder import Recorder, Request

# Measuring leaves this part of the time for confirming, or a busy branch would get no alert.
CONFIRMING_SHARE = 0.2


@dataclass(frozen=True)
class Schedule:
    patterns: Sequence[str]
    machine: str | None
    minutes: float
    # How many old commits are added.
    backfill: int
    # Every case is measured at least once in so many commits.
    audit: int

    def __post_init__(self) -> None:
        if not (self.minutes >= 0 and self.backfill >= 0 and self.audit >= 1):
            raise Error(
                "--minutes and --backfill cannot be negative, and --audit must be 1 or more."
            )


def record(context: RunContext, remote: Remote, schedule: Schedule) -> int:
    """Measure, and push after each commit. Returns the number of results that failed."""
    project = context.project
    deadline = clock.now() + 60 * schedule.minutes
    store = Store(project.results)
    host = machine.describe(schedule.machine)
    by_change = project.chooses_by_change(schedule.patterns)
    cases = project.runnable() if by_change else project.choose(schedule.patterns)
    cases = [case for case in cases if case.set != OWN]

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
        request = Request(machine=schedule.machine, skip=("successful", "failed"), retry=True)
        tip = repository.commit(project.branches[0])
        context = context.for_commit(tip)
        recorder = Recorder(context, request, cases, store)
        scheduler = CaseChoice(context, recorder, cases, schedule.audit) if by_change else None
        whole = [Commit(repository, known) for known in repository.hashes(tip.hash)]
        line = eras.within_era(context.environment, whole)
        lacking = [scheduler.lacking(c) if scheduler else len(recorder.wanted(c)) for c in line]
        places = planning.scheduled_places(lacking, len(cases), schedule.backfill)
        work = f"{count(len(cases), 'case')} on {count(len(places), 'commit')}"
        say(f"Up to {work}" if by_change else work)

        def measure(commit: Commit) -> None:
            with pushing():
                if scheduler:
                    scheduler.measure(commit)
                else:
                    recorder.measure(commit, recorder.wanted(commit))

        reserve = 60 * schedule.minutes * CONFIRMING_SHARE
        if scheduler:
            scheduler.costs.retry_undecided(clock.now() + reserve / 2)
        _within([line[place] for place in places], measure, deadline - reserve)
        with pushing():
            Confirmation(context, recorder).run(deadline)
    return recorder.failures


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
