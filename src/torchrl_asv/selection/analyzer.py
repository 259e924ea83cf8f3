"""Reads the sources and footprints of Builds, and gives them to the selector."""

import contextlib
from collections.abc import Iterator, Sequence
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
from ..support.errors import BuildError
from ..support.hashing import digest
from . import footprints, own_cases, shards
from .footprints import Footprints
from .leads import Leads
from .selector import Selection, Selector
from .tracing import Tracer

# Old footprints are renewed for this long. Cases that are left over then count as affected.
RENEWING_SECONDS = 90
KEPT_MAPS = 20


class ChangeAnalyzer:
    """Use it within the project's lock."""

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

    @contextlib.contextmanager
    def footprints(
        self, build: Build, source: Source | None = None, guided: bool = True
    ) -> Iterator[Footprints]:
        """The cases' footprints on the Build. The servers that trace end with the block.

        Unless `guided`, no other Build's map is read, so every footprint is traced afresh.
        """
        source = source or self.source(build.commit, build)
        project = self._project
        environment = self.context.environment
        folder = project.cache.workspace("footprints")
        conditions = digest(environment.requirements, project.settings.device)
        recent = sorted(folder.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
        for old in recent[KEPT_MAPS:]:
            old.unlink()
        guides = [*recent[: footprints.RECENT_MAPS], project.suite_folder / footprints.SHIPPED]
        file = folder / f"{digest(build.name, conditions, str(project.suite_folder))}.json"
        maps = [footprints.read(path) for path in guides if guided and path != file]
        with Tracer(self.context, build, source, self._tests) as trace:
            yield Footprints(source, trace, file, maps, conditions)

    def select(self, base: Build, head: Build, trace_head: bool = True) -> Selection:
        """Choose the cases. With `trace_head`, also find out which new functions they run."""
        old, new = (self.source(build.commit, build) for build in (base, head))
        changed = edits(old, new, self.native(base.commit, head.commit))
        if base.runtime != head.runtime:
            why = "the sides have different torches"
            changed.append(Edit(f"torch/__init__.py::{MODULE}", unknown_reach=why, everywhere=True))
        deadline = clock.now() + RENEWING_SECONDS
        with contextlib.ExitStack() as stack:
            known = stack.enter_context(self.footprints(base, old))
            durations = shards.durations(self._project.suite)
            selector = Selector(
                [*self._project.runnable(), *self._tests],
                known,
                durations,
                lambda: clock.now() < deadline,
            )
            later = self.footprints(head, new)
            return selector.select(
                changed, partial(stack.enter_context, later) if trace_head else None
            )

    def unbuilt(self, base: Commit, head: Commit, error: BuildError) -> Selection:
        """The choice where a side does not build."""
        changed: Sequence[Edit] = edits(
            self.source(base), self.source(head), self.native(base, head)
        )
        names = [edit.name for edit in changed]
        chosen = {case: names for case in self._project.runnable() if case.set == "core"}
        note = f"Nothing could be traced, so all core cases count as affected: {error}"
        return Selection(names, chosen, runs=chosen, notes=[note])


def select(
    context: RunContext, base: Build, head: Build, patterns: Sequence[str] = ()
) -> Selection:
    """Choose among the suite, the tests that `patterns` name, and head's own benchmark tests."""
    tests = own_cases.of_head(context, head, patterns, context.project.runnable())
    notes = []
    edited = own_cases.edited_tests(base.commit, head.commit)
    benchmarks = [name for name in edited if name.startswith("benchmarks/")]
    try:
        tests += own_cases.collected(context, head, benchmarks)
    except own_cases.UncollectedError as error:
        notes.append(f"The branch's benchmark tests are not measured: {error}")
    selection = ChangeAnalyzer(context, list(dict.fromkeys(tests))).select(base, head)
    selection.notes += notes
    _offer_tests(selection, head.commit, [name for name in edited if name not in benchmarks])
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
    selection.tests = [own_cases.PREFIX + name for name in dict.fromkeys(tests)]
