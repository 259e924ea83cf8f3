"""The commits of a search: their Builds, and which of them can reach a case."""

from functools import lru_cache

from ..bisection.bisect import Span
from ..bisection.evidence import Fault, Point, Problem
from ..builds.builder import Build
from ..changes.change import edits
from ..engine.context import RunContext
from ..git import revisions
from ..selection.analyzer import ChangeAnalyzer
from ..suite.tasks import Task
from ..support.console import count, say
from ..support.errors import BuildError, Error
from ..support.progress import Progress


def unbuilt(error: Error) -> Problem:
    say(str(error))
    return Problem(Fault.BUILD, " ".join(str(error).splitlines()))


class Candidates:
    def __init__(self, context: RunContext, spec: str) -> None:
        self.range = revisions.search_range(context.project.repository, spec)
        self.commits = self.range.commits
        self.last = len(self.commits) - 1
        self._context = context
        self._builds: dict[Point, Build | Problem] = {}

    @property
    def distinct_builds(self) -> int:
        return len({build.name for build in self._builds.values() if isinstance(build, Build)})

    def build(self, point: Point) -> Build | Problem:
        """Build a commit, or one commit's TorchRL with another's tensordict."""
        if point not in self._builds:
            builder = self._context.environment.builder
            try:
                if isinstance(point, int):
                    self._builds[point] = builder.on_its_base(self.commits[point])
                else:
                    self._builds[point] = builder.crossed(*filter(None, map(self.built, point)))
            except BuildError as error:
                self._builds[point] = unbuilt(error)
        return self._builds[point]

    def built(self, point: Point) -> Build | None:
        build = self.build(point)
        return build if isinstance(build, Build) else None

    def reaching(self, task: Task, ends: Span) -> set[int]:
        """The commits whose edits meet what the case runs at either end."""
        changing = {place for place in self.range.change_source if ends[0] < place <= ends[1]}
        if len(changing) <= 1 or (task.row and task.row.of_module):
            return changing
        case = task.case
        analyzer = ChangeAnalyzer(self._context)
        functions: set[str] = set()
        for build in filter(None, map(self.built, ends)):
            if not (footprint := analyzer.renewed(build, [case]).current(case)):
                return changing
            functions |= footprint.functions
        source = lru_cache(2)(lambda place: analyzer.source(self.commits[place]))
        found = set()
        with Progress() as progress:
            for done, place in enumerate(sorted(changing)):
                progress.show(f"Reading the edits of commit {done + 1} of {len(changing)}")
                changed = edits(source(place - 1), source(place), among=functions)
                if any(edit.unknown_reach or edit.reaches & functions for edit in changed):
                    found.add(place)
        say(f"{len(found)} of {count(ends[1] - ends[0], 'commit')} can reach the case")
        return found
