"""The rest of `asv find` when tensordict carries a change: a search of tensordict's commits."""

import datetime

from ..bisection.bisect import Search
from ..bisection.evidence import Point, Problem
from ..builds.builder import Build, Builder
from ..builds.index import Published
from ..builds.tensordicts import Checkout
from ..git import revisions
from ..git.repository import DEFAULT_BRANCHES, Commit, Repository
from ..support.console import count, say
from ..support.errors import Error, MachineError
from .candidates import unbuilt
from .evidence import PairedEvidence


def search(
    repository: Repository, builder: Builder, sides: tuple[Build, Build], outer: PairedEvidence
) -> list[Commit]:
    """The commits that hold the change between the sides, which differ in tensordict alone."""
    old = _commit(repository, sides[0], days_later=0)
    new = _commit(repository, sides[1], days_later=1)
    line = revisions.search_range(repository, f"{old}..{new}", "tensordict")
    say(f"Searching {count(len(line.commits) - 1, 'commit')} of tensordict")

    def build(point: Point) -> Build | Problem:
        assert isinstance(point, int)
        checkout = Checkout(repository.path, line.commits[point].hash)
        try:
            return builder.chosen(sides[0].commit, checkout, "searched")
        except MachineError:
            raise
        except Error as error:
            return unbuilt(error)

    evidence = PairedEvidence(outer.executor, build, outer.task, outer.wanted)
    result = Search(evidence, len(line.commits) - 1, lambda _: line.change_source).run()
    return [c for step in result.steps for c in line.commits[step.span[0] + 1 : step.span[1] + 1]]


def _commit(repository: Repository, side: Build, days_later: int) -> str:
    """A nightly's hour is unknown, so the range runs from the start of a day to the end of one."""
    wheel = side.tensordict
    assert isinstance(wheel, Published)
    if not wheel.nightly:
        return repository.commit(f"v{wheel}").hash
    branch = next(filter(repository.has, DEFAULT_BRANCHES), "HEAD")
    moment = f"{wheel.date + datetime.timedelta(days=days_later)}T00:00:00Z"
    if not (found := repository.hashes(f"-1 --before={moment} {branch}")):
        raise Error(f"{repository.location} has no commit as old as {wheel}. Fetch its history.")
    return found[0]
