"""`torchrl-asv affected`, and the choice of cases that it shares with `asv continuous`."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ..builds.builder import Build
from ..builds.native import NativeInputs
from ..changes import files
from ..changes.change import Edit, edits
from ..changes.source import MODULE, Source
from ..engine.launch import Launch
from ..engine.tracing import Tracer
from ..git.repository import Commit
from ..suite import footprints, shards
from ..suite.affected import Selection, Selector
from ..suite.cases import Case
from ..suite.footprints import Footprints
from ..support.clock import clock
from ..support.console import count, escaped
from ..support.errors import BuildError, Error
from ..support.hashing import digest
from . import own_cases
from .ends import build_both, identical, resolve

# Old footprints are renewed for this long. Cases that are left over then count as affected.
RENEWING_SECONDS = 90
KEPT_MAPS = 20


class Survey:
    """Sources and footprints, for use within the project's lock."""

    def __init__(self, launch: Launch, tests: Sequence[Case] = ()) -> None:
        """`tests` are cases beside the suite's."""
        self.launch, self._project, self._tests = launch, launch.project, tests
        self._outlines = files.Outlines(launch.project.cache.workspace("outlines"))
        folders = filter(None, (launch.project.suite_folder, launch.project.extra_folder))
        self._suite = {path: file for f in folders for path, file in files.of_folder(f).items()}
        self._tensordicts: dict[Path, files.Files] = {}

    def source(self, commit: Commit, build: Build | None = None) -> Source:
        """With the tensordict of `build`."""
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
        """The servers that trace end with the block. Unless `guided`, no other map is read."""
        source, project = source or self.source(build.commit, build), self._project
        environment, folder = self.launch.environment, project.cache.workspace("footprints")
        conditions = digest(environment.requirements, project.settings.device)
        recent = sorted(folder.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
        for old in recent[KEPT_MAPS:]:
            old.unlink()
        guides = [*recent[: footprints.RECENT_MAPS], project.suite_folder / footprints.SHIPPED]
        file = folder / f"{digest(build.name, conditions, str(project.suite_folder))}.json"
        maps = [footprints.read(path) for path in guides if guided and path != file]
        with Tracer(self.launch, build, source, self._tests) as trace:
            yield Footprints(source, trace, file, maps, conditions)

    def select(self, base: Build, head: Build, trace_head: bool = True) -> Selection:
        """Tracing head changes no choice. It shows which new functions the chosen cases run."""
        old, new = (self.source(build.commit, build) for build in (base, head))
        changed = edits(old, new, self.native(base.commit, head.commit))
        if base.runtime != head.runtime:
            why = "the sides have different torches"
            changed.append(Edit(f"torch/__init__.py::{MODULE}", doubt=why, everywhere=True))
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
        changed: Sequence[Edit] = edits(
            self.source(base), self.source(head), self.native(base, head)
        )
        names = [edit.name for edit in changed]
        chosen = {case: names for case in self._project.runnable() if case.set == "core"}
        note = f"Nothing could be traced, so all core cases count as affected: {error}"
        return Selection(names, chosen, runs=chosen, notes=[note])


def select(launch: Launch, base: Build, head: Build, patterns: Sequence[str] = ()) -> Selection:
    """With the tests that `patterns` name, and the benchmark tests that head adds or edits."""
    tests, notes = own_cases.of_head(launch, head, patterns, launch.project.runnable()), []
    edited = own_cases.edited_tests(base.commit, head.commit)
    benchmarks = [name for name in edited if name.startswith("benchmarks/")]
    try:
        tests += own_cases.collected(launch, head, benchmarks)
    except own_cases.UncollectedError as error:
        notes.append(f"The branch's benchmark tests are not measured: {error}")
    selection = Survey(launch, list(dict.fromkeys(tests))).select(base, head)
    selection.notes += notes
    selection.tests = [own_cases.PREFIX + name for name in edited if name not in benchmarks]
    return selection


def affected(
    launch: Launch, base: str | None, head: str, patterns: Sequence[str], as_json: bool
) -> None:
    project, selection = launch.project, Selection([])
    if not all(pattern.strip().startswith(own_cases.PREFIX) for pattern in patterns):
        raise Error(
            f"The whole suite is considered anyway. Give -b only as {own_cases.PREFIX}PATH."
        )
    progress = contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout)
    with progress, project.exclusive(), project.cache.scratch() as scratch:
        ends = resolve(launch, base, head, scratch)
        try:
            if not identical(launch, ends):
                selection = select(launch, *build_both(launch, ends), patterns)
        except BuildError as error:
            selection = Survey(launch).unbuilt(ends.base, ends.head, error)
    print(_as_json(selection) if as_json else escaped(_as_text(selection)))


def _as_json(selection: Selection) -> str:
    cases, left_out = (
        [{"name": case.name, "because": because} for case, because in group.items()]
        for group in (selection.chosen, selection.left_out)
    )
    facts = {"changed": selection.changed, "unreached": selection.unreached}
    facts |= {"notes": selection.notes}
    return json.dumps({"format": 1, "cases": cases, "left_out": left_out, **facts}, indent=1)


def _as_text(selection: Selection) -> str:
    changed, chosen = count(len(selection.changed), "changed function"), selection.chosen
    lines = ["", f"{count(len(chosen), 'case')} would run, for {changed}."]
    lines += [f"Note: {note}" for note in selection.notes]
    for name in selection.changed:
        if cases := [f"  {case.name}" for case, because in chosen.items() if name in because]:
            lines += ["", name, *cases]
        if more := sum(name in because for because in selection.left_out.values()):
            lines.append(f"  Also affected, and left out: {count(more, 'case')}")
    if selection.unreached:
        lines += ["", "No case runs:", *(f"  {name}" for name in selection.unreached)]
    return "\n".join(lines)
