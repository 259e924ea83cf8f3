"""Builds and measures what a search asks for, and keeps each answer until the search is over."""

import dataclasses
import json
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..builds.builder import Build, Builder, Meanwhile
from ..git.repository import Commit
from ..search.evidence import Fault, Point, Problem, Problems
from ..stats import causes
from ..stats.samples import Pair
from ..suite.cases import Case
from ..support.atomic import replace_text
from ..support.console import say, show_output
from ..support.errors import BuildError
from .outcomes import FailedError, NotMeasuredError
from .paired import Outcome, Sides
from .pool import Pool
from .sampler import Finding
from .server import Launch


class Journal:
    """A search is deterministic, so replaying its answers resumes it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self.entries: dict[str, Any] = json.loads(path.read_text())
            say(f"Resuming an interrupted search. To start again, delete {path}")
        except FileNotFoundError:
            self.entries = {}
        except ValueError:
            say(f"{path} is damaged, so the search starts again.")
            self.entries = {}

    def record(self, key: str, value: Any) -> None:
        self.entries[key] = value
        replace_text(self._path, json.dumps(self.entries))

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)


class Builds:
    """The Builds of a line of commits, made at need."""

    def __init__(self, builder: Builder, commits: Sequence[Commit]) -> None:
        self.commits = commits
        self.by_name: dict[str, Build] = {}
        self._builder = builder
        self._by_point: dict[Point, Build | Problem] = {}

    def get(self, point: Point, meanwhile: Meanwhile = nullcontext) -> Build | Problem:
        if point not in self._by_point:
            try:
                build = self._by_point[point] = self._make(point, meanwhile)
                self.by_name.setdefault(build.name, build)
            except BuildError as error:
                say(str(error))
                self._by_point[point] = Problem(Fault.BUILD, " ".join(str(error).splitlines()))
        return self._by_point[point]

    def __getitem__(self, point: Point) -> Build:
        build = self.get(point)
        assert isinstance(build, Build)
        return build

    def _make(self, point: Point, meanwhile: Meanwhile) -> Build:
        if isinstance(point, int):
            return self._builder.build(self.commits[point], meanwhile)
        return self._builder.crossed(self[point[0]], self[point[1]])


@dataclasses.dataclass(frozen=True)
class CaseLab:
    builds: Builds
    launch: Launch
    pool: Pool
    journal: Journal
    case: Case
    show_outputs: bool

    def identify(self, point: Point) -> str | Problem:
        build = self.builds.get(point, self.pool.preparing)
        return build.name if isinstance(build, Build) else build

    def measure(self, base: str, head: str, turn: int) -> Pair | Problems:
        key = self._key(base, head, turn)
        if key not in self.journal.entries:
            self.journal.record(key, self._measure(base, head, turn))
        entry = self.journal.entries[key]
        if isinstance(entry, dict):
            return Pair(**entry)
        old, new = (side and Problem(Fault(side[0]), side[1]) for side in entry)
        return old, new

    def adopt(self, base: Build, head: Build, finding: Finding) -> None:
        """Spare measuring again what the comparison of a whole family has measured."""
        for turn, pair in enumerate(finding.pairs):
            self.journal.record(self._key(base.name, head.name, turn), dataclasses.asdict(pair))

    def explain(self, base: Point, head: Point, direction: int) -> causes.Explanation | None:
        say("Profiling both sides of the step")
        with self._sides([self.builds[base], self.builds[head]], 0) as sides:
            profiles = sides.profile(self.case)
        if isinstance(profiles, Outcome):
            say(f"No profile: {next(filter(None, profiles.problems))}")
            return None
        return causes.explain(profiles[0], profiles[1], direction)

    def _sides(self, builds: Sequence[Build], turn: int) -> Sides:
        return Sides(self.launch, builds, [self.case], turn, self.pool)

    def _key(self, base: str, head: str, turn: int) -> str:
        return f"{self.case.name} {base} {head} {turn}"

    def _measure(self, base: str, head: str, turn: int) -> Any:
        builds = [self.builds.by_name[name] for name in (base, head)]
        with self._sides(builds, turn) as sides:
            outcome = sides.measure(self.case)
        for build, problem, output in zip(builds, outcome.problems, outcome.outputs, strict=True):
            if self.show_outputs:
                show_output(
                    self.case.name, build.commit.label, problem.output if problem else output
                )
            if problem:
                say(f"  {build.commit.label} {_fault(problem)}: {problem}")
        if not outcome.pair:
            return [problem and (_fault(problem), str(problem)) for problem in outcome.problems]
        pair, names = outcome.pair, [build.commit.hash[:8] for build in builds]
        if builds[0].tensordict != builds[1].tensordict:
            names = [f"{b.commit.hash[:8]} (tensordict {b.tensordict})" for b in builds]
        size = (
            f"{pair.head / pair.base:.3f}x" if pair.base > 0 else f"{pair.base:g} to {pair.head:g}"
        )
        say(f"  {names[0]} to {names[1]}, pair {turn + 1}: {size}")
        return dataclasses.asdict(pair)


def _fault(problem: NotMeasuredError) -> Fault:
    return Fault.FAIL if isinstance(problem, FailedError) else Fault.SKIP
