"""Reads the sources and footprints of Builds, for a survey or a preview of a change."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ..builds.builder import Build
from ..builds.native import NativeInputs
from ..changes import files
from ..changes.change import Edit, edits
from ..changes.source import MODULE, Source, split
from ..changes.statements import BASE, HEAD, Statements
from ..engine.context import RunContext
from ..git.repository import Commit
from ..report.statements import ChangedStatement
from ..suite.cases import Case
from ..support.hashing import digest
from ..support.memory import uncollected
from . import breadth, footprints, shards
from .contacts import executed_by
from .footprints import Footprint, Footprints
from .selection import Selection
from .selector import Selector
from .survey import Survey
from .tracing import Tracer, footprint_of

# With more changed files, as between releases, cases are judged by the functions that they run.
MOST_PROBED_FILES = 60
KEPT_MAPS = 20


class ChangeAnalyzer:
    """What traces needs the project's lock."""

    def __init__(self, context: RunContext) -> None:
        self.context = context
        self._project = context.project
        self._outlines = files.Outlines(context.project.cache.workspace("outlines"))
        folders = filter(None, (context.project.suite_folder, context.project.extra_folder))
        self._suite = {path: file for f in folders for path, file in files.of_folder(f).items()}
        self._tensordicts: dict[Path, files.Files] = {}

    def source(self, commit: Commit, build: Build | None = None) -> Source:
        """The code of the commit and the suite, and of the tensordict of `build`."""
        found = {**files.of_commit(commit), **self._suite}
        if build:
            if (folder := build.tensordict_folder) not in self._tensordicts:
                self._tensordicts[folder] = files.of_folder(folder / "tensordict")
            found |= self._tensordicts[folder]
        return Source(found, self._outlines)

    def native(self, base: Commit, head: Commit) -> set[str]:
        """The files that make the extensions differ."""
        old, new = (NativeInputs.of(commit, {}) for commit in (base, head))
        differing = {path for path, _ in old.files.items() ^ new.files.items()}
        return differing | ({"pyproject.toml"} if old.configuration != new.configuration else set())

    def changed(self, base: Commit, head: Commit) -> list[str]:
        """TorchRL's edits by name. As a rule this reads only the files that differ."""
        return [edit.name for edit in edits(self.source(base), self.source(head), among=())]

    def is_broad(self, base: Build, head: Build, cases: Sequence[Case]) -> bool:
        """Whether the change reaches most cases by many edits. A survey needs all that it reads."""
        if base.runtime != head.runtime:
            return True
        with uncollected():
            edited = breadth.edited(*(self.source(each.commit, each) for each in (base, head)))
        return len(edited) >= breadth.MANY_EDITS and breadth.reach_most(
            edited, cases, self._guides()
        )

    def footprints(self, build: Build, source: Source, guided: bool = True) -> Footprints:
        """What is known of the cases on the Build. Unless `guided`, that is from this one alone."""
        project = self._project
        conditions = digest(self.context.environment.requirements, project.settings.device)
        if not build.compiled:  # TorchRL then takes other paths
            conditions = digest(conditions, "without the extension")
        for old in self._recent_maps()[KEPT_MAPS:]:
            old.unlink()
        name = digest(build.name, conditions, str(project.suite_folder))
        file = project.cache.workspace("footprints") / f"{name}.json"
        return Footprints(source, file, self._guides(file) if guided else [], conditions)

    def renewed(self, build: Build, cases: Sequence[Case], guided: bool = True) -> Footprints:
        """The same, after tracing those of the cases that have no valid footprint."""
        known = self.footprints(build, self.source(build.commit, build), guided)
        with Tracer(self.context, {BASE: build}, cases, None, lambda _: True) as tracer:
            try:
                for trace in tracer.trace([case for case in cases if not known.is_settled(case)]):
                    known.learn(trace.case, footprint_of(trace.case, trace.sides[0], known.source))
            finally:
                known.save()
        return known

    def survey(self, base: Build, head: Build, cases: Sequence[Case]) -> Survey:
        old, new = (self.source(build.commit, build) for build in (base, head))
        with uncollected():
            changed = edits(old, new, self.native(base.commit, head.commit))
        if base.runtime != head.runtime:
            why = "the sides have different torches"
            changed.append(Edit(f"torch/__init__.py::{MODULE}", unknown_reach=why, everywhere=True))
        statements = Statements(old, new, changed if is_small(base.commit, head.commit) else [])
        known = self.footprints(base, old), self.footprints(head, new)
        return Survey(self.context, (base, head), cases, changed, statements, known)

    def statements(self, base: Commit, head: Commit) -> Statements:
        old, new = self.source(base), self.source(head)
        return Statements(old, new, edits(old, new, among=()))

    def executed(
        self, statements: Statements, head: Build, cases: Sequence[Case]
    ) -> Iterator[tuple[Case, set[int]]]:
        """The changed statements that each case executes on head, for as long as any is unseen."""
        unseen = set(statements.on_head())
        with Tracer(self.context, {HEAD: head}, cases, statements, lambda _: False) as tracer:
            for trace in tracer.trace(cases if unseen else [], lambda: bool(unseen)):
                found = executed_by(trace.sides[0], statements)
                unseen.difference_update(found)
                yield trace.case, found

    def preview(self, base: Commit, head: Commit) -> Selection:
        """The choice by the stored footprints alone, whatever commit they are of."""
        known = Footprints(self.source(base), None, self._guides(), "")
        changed = edits(known.source, self.source(head), self.native(base, head))
        durations = shards.durations(self._project.suite)
        selection = Selector(self._project.runnable(), known, durations).select(changed)
        for case in selection.chosen:  # it is not known that they do not
            selection.runs[case] += selection.added
        return selection

    def timed_names(self) -> set[str]:
        """The qualified names of the functions that some case has been seen to time."""
        timed = (footprint.timed for guide in self._guides() for footprint in guide.values())
        return {split(name)[1] for name in set[str]().union(*timed)}

    def _recent_maps(self) -> list[Path]:
        maps = self._project.cache.workspace("footprints").glob("*.json")
        return sorted(maps, key=lambda path: -path.stat().st_mtime_ns)

    def _guides(self, own: Path | None = None) -> list[dict[str, Footprint]]:
        shipped = self._project.suite_folder / footprints.SHIPPED
        paths = [*self._recent_maps()[: footprints.RECENT_MAPS], shipped]
        return [footprints.read(path) for path in paths if path != own]


def is_small(base: Commit, head: Commit) -> bool:
    """Whether the changed statements are few enough to probe."""
    differing = {path for path, _ in base.files.items() ^ head.files.items()}
    return sum(path.startswith("torchrl/") for path in differing) <= MOST_PROBED_FILES


def on_lines(statements: Statements, measured: Collection[int]) -> list[ChangedStatement]:
    return [
        ChangedStatement(
            each.function, split(each.function)[0], each.first, each.last, probe in measured
        )
        for probe, each in statements.on_head().items()
    ]
