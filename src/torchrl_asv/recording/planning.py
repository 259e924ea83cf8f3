"""Which commits and cases a history measures, and in which order."""

from collections.abc import Sequence
from typing import TypeVar

from ..git.repository import Commit
from ..history.store import PREFIX, Store
from ..project.project import Project
from ..suite.cases import OWN, Case
from ..support.console import count, say
from ..support.errors import Error
from .recorder import Recorder, Request

T = TypeVar("T")

LISTED_COMMITS = 8


def cases_of(project: Project, request: Request) -> list[Case]:
    cases = project.choose(request.patterns)
    if not request.dry_run and (own := [case for case in cases if case.set == OWN]):
        say(f"Left out, since TORCHRL_ASV_EXTRA is not stored: {count(len(own), 'case')}")
        if not (cases := [case for case in cases if case.set != OWN]):
            raise Error("No case is left. Move yours into the suite, or add --dry-run.")
    return cases


def commits_of(
    project: Project, request: Request, store: Store, recorders: Sequence[Recorder]
) -> list[Commit]:
    """The range's commits, oldest first. `NEW` includes those that were left half measured."""
    repository, spec = project.repository, request.range.spec
    begun = set()
    if spec == "NEW":
        begun = {known for recorder in recorders for known in recorder.stored.unfinished()}
    order = repository.ordered()
    whole = {known[:PREFIX]: known for known in order}
    starts = {path.name[:PREFIX] for path in store.files()}
    branches = project.branches if spec in (None, "NEW", "ALL") else []
    commits = request.range.commits(repository, branches, {whole.get(s, s) for s in starts})
    return [Commit(repository, known) for known in order if known in begun] + commits


def coarse_first(line: Sequence[T]) -> list[T]:
    """Order a backfill: the newest, which runs most cases; the oldest; each gap's middle."""
    places, gaps = [len(line) - 1, 0], [(0, len(line) - 1)]
    for low, high in gaps:
        if high - low > 1:
            places.append(middle := (low + high) // 2)
            gaps += [(low, middle), (middle, high)]
    return [line[place] for place in dict.fromkeys(places)] if line else []


def scheduled_places(lacking: Sequence[int], cases: int, backfill: int) -> list[int]:
    """The places to measure, in order. `lacking` counts each commit's unstored cases, newest first.

    New commits go oldest first, so that a run that ends early leaves no gap. With nothing stored,
    only the newest commit is new.
    """
    newest_stored = next((place for place, n in enumerate(lacking) if n < cases), 0)
    unfinished = [place for place, n in enumerate(lacking) if n]
    new = [place for place in unfinished if place <= newest_stored]
    return new[::-1] + unfinished[len(new) :][:backfill]


def listed(commits: Sequence[Commit]) -> str:
    labels = [commit.label for commit in commits[:LISTED_COMMITS]]
    if len(commits) > LISTED_COMMITS:
        labels.append("...")
    return ", ".join(labels)
