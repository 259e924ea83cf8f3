"""Reads the sources and footprints of Builds, and gives them to the selector."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from ..builds.builder import Build
from ..builds.native import NativeInputs
from ..changes import files
from ..changes.change import Edit, edits
from ..changes.source import MODULE, Source
from ..engine.context import RunContext
from ..git.repository import Commit
from ..suite.cases import Case
from ..support.clock import clock
from ..support.hashing import digest
from . import footprints, own_cases, shards
from .footprints import Footprint, Footprints
from .leads import Leads
from .selection import Selection
from .selector import Selector
from .sources.tests import BENCHMARKS, PREFIX, edited_tests
from .tracing import Tracer

# Old footprints are renewed for this long. Cases that are left over then count as affected.
RENEWING_SECONDS = 90
KEPT_MAPS = 20


class ChangeAnalyzer:
    """What traces needs the project's lock."""

    def __init__(self, context: RunContext, tests: Sequence[Case] = ()) -> None:
        """`tests` are cases beside the suite's."""
        self.context = context
        self._project = context.project
        self._tests = tests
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

    @contextlib.contextmanager
    def footprints(
        self, build: Build, source: Source | None = None, guided: bool = True
    ) -> Iterator[Footprints]:
        """The cases' footprints on the Build. The servers that trace end with the block.

        Unless `guided`, no other Build's map is read, so every footprint is traced afresh.
        """
        source = source or self.source(build.commit, build)
        project = self._project
        conditions = digest(self.context.environment.requirements, project.settings.device)
        if not build.compiled:  # TorchRL then takes other paths
            conditions = digest(conditions, "without the extension")
        for old in self._recent_maps()[KEPT_MAPS:]:
            old.unlink()
        name = digest(build.name, conditions, str(project.suite_folder))
        file = project.cache.workspace("footprints") / f"{name}.json"
        maps = self._guides(file) if guided else []
        with Tracer(self.context, build, source, self._tests) as trace:
            yield Footprints(source, trace, file, maps, conditions)

    def select(
        self, base: Build, head: Build, trace_head: bool = True, seconds: float | None = None
    ) -> Selection:
        """Choose the cases. With `trace_head`, also find out which new functions they run.

        Old footprints are renewed for up to `seconds`.
        """
        old, new = (self.source(build.commit, build) for build in (base, head))
        changed = edits(old, new, self.native(base.commit, head.commit))
        if base.runtime != head.runtime:
            why = "the sides have different torches"
            changed.append(Edit(f"torch/__init__.py::{MODULE}", unknown_reach=why, everywhere=True))
        deadline = clock.now() + min(RENEWING_SECONDS, seconds or RENEWING_SECONDS)
        with contextlib.ExitStack() as stack:
            known = stack.enter_context(self.footprints(base, old))
            later = self.footprints(head, new)
            return self._selector(known, lambda: clock.now() < deadline).select(
                changed, partial(stack.enter_context, later) if trace_head else None
            )

    def preview(self, base: Commit, head: Commit) -> Selection:
        """The choice by the stored footprints alone, whatever commit they are of."""
        known = self._stored(base)
        changed = edits(known.source, self.source(head), self.native(base, head))
        selection = self._selector(known, lambda: False).select(changed)
        for case in selection.chosen:  # it is not known that they do not
            selection.runs[case] += selection.added
        return selection

    def _selector(self, known: Footprints, go_on: Callable[[], bool]) -> Selector:
        cases = [*self._project.runnable(), *self._tests]
        return Selector(cases, known, shards.durations(self._project.suite), go_on)

    def _stored(self, commit: Commit) -> Footprints:
        return Footprints(self.source(commit), lambda *_: iter(()), None, self._guides(), "")

    def _recent_maps(self) -> list[Path]:
        maps = self._project.cache.workspace("footprints").glob("*.json")
        return sorted(maps, key=lambda path: -path.stat().st_mtime_ns)

    def _guides(self, own: Path | None = None) -> list[dict[str, Footprint]]:
        shipped = self._project.suite_folder / footprints.SHIPPED
        paths = [*self._recent_maps()[: footprints.RECENT_MAPS], shipped]
        return [footprints.read(path) for path in paths if path != own]


def select(
    context: RunContext,
    base: Build,
    head: Build,
    patterns: Sequence[str] = (),
    seconds: float | None = None,
) -> Selection:
    """Choose among the suite, the tests that `patterns` name, and head's own benchmark tests."""
    tests = own_cases.of_head(context, head, patterns, context.project.runnable())
    notes = []
    for source in own_cases.SOURCES:
        brought = source.brought(context, base.commit, head)
        tests += brought.cases
        notes += brought.notes
    analyzer = ChangeAnalyzer(context, list(dict.fromkeys(tests)))
    selection = analyzer.select(base, head, seconds=seconds)
    selection.notes += notes
    edited = edited_tests(base.commit, head.commit)
    _offer_tests(
        selection, head.commit, [name for name in edited if not name.startswith(BENCHMARKS)]
    )
    return selection


def _offer_tests(selection: Selection, head: Commit, edited: Sequence[str]) -> None:
    """For the functions that no case runs and that base has too."""
    if not (unreached := [name for name in selection.unreached if name not in selection.added]):
        return
    leads = Leads(head, selection.added)
    found = leads.tests_naming(unreached)
    selection.without_test = [name for name, test in found.items() if not test]
    tests = [test for test in found.values() if test]
    if selection.without_test:
        tests += filter(leads.may_run_on_base, edited)
    selection.tests = [PREFIX + name for name in dict.fromkeys(tests)]
