"""`torchrl-asv affected`, and the choice of cases that it shares with `asv continuous`."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..builds.builder import Build, known_identical
from ..builds.native import NativeInputs
from ..changes import files
from ..changes.change import Edit, edits
from ..changes.source import Source
from ..engine.server import Launch
from ..engine.tracing import Tracer
from ..git.repository import Commit
from ..suite import footprints, shards
from ..suite.affected import Selection, Selector
from ..suite.footprints import Footprints
from ..support.clock import clock
from ..support.console import count, escaped
from ..support.errors import BuildError
from ..support.hashing import digest
from .ends import build_both, resolve

# Old footprints are renewed for this long. Cases that are left over then count as affected.
RENEWING_SECONDS = 90
KEPT_MAPS = 20


class Survey:
    """Sources and footprints, for use within the project's lock."""

    def __init__(self, launch: Launch) -> None:
        self.launch, self._project = launch, launch.project
        self._outlines = files.Outlines(launch.project.cache.workspace("outlines"))
        self._suite = files.of_folder(launch.project.suite_folder)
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
        with Tracer(self.launch, build, source) as trace:
            yield Footprints(source, trace, file, maps, conditions)

    def select(self, base: Build, head: Build) -> Selection:
        old, new = (self.source(build.commit, build) for build in (base, head))
        if not (changed := edits(old, new, self.native(base.commit, head.commit))):
            return Selection([])
        deadline = clock.now() + RENEWING_SECONDS
        with contextlib.ExitStack() as stack:
            known = stack.enter_context(self.footprints(base, old))
            durations = shards.durations(self._project.suite)
            selector = Selector(
                self._project.runnable(), known, durations, lambda: clock.now() < deadline
            )
            return selector.select(changed, lambda: stack.enter_context(self.footprints(head, new)))

    def unbuilt(self, base: Commit, head: Commit, error: BuildError) -> Selection:
        changed: Sequence[Edit] = edits(
            self.source(base), self.source(head), self.native(base, head)
        )
        names = [edit.name for edit in changed]
        chosen = {case: names for case in self._project.runnable() if case.set == "core"}
        note = f"Nothing could be traced, so all core cases count as affected: {error}"
        return Selection(names, chosen, runs=chosen, notes=[note])


def affected(launch: Launch, base: str | None, head: str, as_json: bool) -> None:
    project, selection = launch.project, Selection([])
    progress = contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout)
    with progress, project.exclusive(), project.cache.scratch() as scratch:
        ends, survey = resolve(launch, base, head, scratch), Survey(launch)
        try:
            if not known_identical(ends.base, ends.head):
                selection = survey.select(*build_both(launch, ends))
        except BuildError as error:
            selection = survey.unbuilt(ends.base, ends.head, error)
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
