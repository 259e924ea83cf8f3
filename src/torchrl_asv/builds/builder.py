"""Builds: a TorchRL package with a tensordict that it is proven to import with."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..git.repository import WORKTREE, Commit
from ..support.console import say
from ..support.errors import BuildError
from ..support.hashing import digest
from ..support.processes import CommandError, run_logged
from . import guard, import_faults, packages, pairing, tensordicts
from .cache import Cache
from .index import Index, Published, UnavailableError
from .native import NativeInputs
from .reason import Reason, decode_choice, encode_choice
from .runtime import Runtime
from .tensordicts import Tensordict

PROOF = """
import gc, importlib, importlib.util
gc.disable()
import torchrl
for area in ("_torchrl", "data", "envs", "modules", "collectors", "objectives"):
    if importlib.util.find_spec("torchrl." + area):
        importlib.import_module("torchrl." + area)
"""
PROOF_SECONDS = 300
CHOICE = "choice.json"

Candidate = tuple[Tensordict, Reason]


@dataclass(frozen=True)
class Build:
    commit: Commit
    torchrl_folder: Path
    tensordict: Tensordict
    tensordict_folder: Path
    reason: Reason
    runtime: Runtime = field(compare=False)

    @property
    def folders(self) -> dict[str, Path]:
        """Where each package is imported from. Builds are identical when these are."""
        return {"torchrl": self.torchrl_folder, "tensordict": self.tensordict_folder}

    @property
    def name(self) -> str:
        return digest([folder.name for folder in self.folders.values()])

    @cached_property
    def compiled(self) -> bool:
        return not (self.torchrl_folder / packages.UNCOMPILED).exists()

    @property
    def warning(self) -> str:
        """What a reader must know about its tensordict."""
        if self.reason.stopgap or self.reason.far:
            return f"{self}. Set TORCHRL_ASV_TENSORDICT to choose another."
        return ""

    def variables(self) -> dict[str, str]:
        """What makes a Python of the benchmark environment import this Build."""
        return {guard.VARIABLES[name]: str(folder) for name, folder in self.folders.items()}

    def __str__(self) -> str:
        return f"{self.commit.label} with tensordict {self.tensordict} ({self.reason})"


# A quick way to run code on a Build. Where it says no, a plain Python gives the answer and the log.
ImportCheck = Callable[[Build, str], bool]


def known_identical(one: Commit, other: Commit) -> bool:
    """Whether `Builder.pair` would give both commits the same Build. It builds nothing to tell."""
    return (
        all("torchrl/__init__.py" in commit.files for commit in (one, other))
        and one.package_tree == other.package_tree
        and NativeInputs.of(one, os.environ) == NativeInputs.of(other, os.environ)
        and pairing.declared_range(one) == pairing.declared_range(other)
    )


class Builder:
    def __init__(self, runtime: Runtime, cache: Cache, override: Tensordict | None) -> None:
        self.runtime = runtime
        self.cache = cache
        self._override = override
        self._import_check: ImportCheck | None = None
        self._install = packages.install
        self._index = Index(runtime.python, runtime.logs)

    @contextlib.contextmanager
    def checking_imports_with(self, import_check: ImportCheck) -> Iterator[None]:
        before = self._import_check
        self._import_check = import_check
        try:
            yield
        finally:
            self._import_check = before

    @contextlib.contextmanager
    def leaving_uncompiled(self) -> Iterator[None]:
        """Its Builds then lack the extension."""
        self._install = packages.install_uncompiled
        try:
            yield
        finally:
            self._install = packages.install

    def needs_compiling(self, commit: Commit) -> bool:
        return packages.needs_compiling(commit, self.runtime, self.cache)

    def build(self, commit: Commit) -> Build:
        """The commit with its own tensordict."""
        started = time.monotonic()
        build = self._own(commit)
        say(f"Commit {build}, ready in {time.monotonic() - started:.1f} s")
        return build

    def on_its_base(self, commit: Commit) -> Build:
        """A commit of a branch with the tensordict of where that started, if it asks for no other.

        Its own date is that of its last rebase, which says nothing of what it was written for.
        """
        start = None if self._override else commit.fork_point()
        if start and pairing.wishes(start) == pairing.wishes(commit):
            with contextlib.suppress(BuildError):
                kept = self._choice(start.hash)
                tensordict = kept[0] if kept else self._own(start).tensordict
                build = self.chosen(commit, tensordict, f"that of its base {start.hash[:8]}")
                say(f"Commit {build}")
                return build
        return self.build(commit)

    def prefetch(self, commit: Commit, prove: bool) -> list[Path]:
        """Pair the commit for a job without a network. Returns the cache entries that this needs.

        Without `prove`, it takes the likeliest tensordict and builds nothing of TorchRL's.
        """
        if self._override:
            return [self._installed(self._override)]
        if prove:
            build = self._own(commit)
            choice: Candidate | None = build.tensordict, build.reason
        else:
            likeliest_first = pairing.candidates(commit, self._index)
            choice = self._choice(commit.hash) or next(likeliest_first, None)
        if not choice:
            return []
        try:
            folder = self._installed(choice[0])
        except UnavailableError:
            return self.prefetch(commit, prove=True)  # which tries near versions
        self._keep_choice(commit, *choice)
        return [folder, self.cache.path(f"pairing-{commit.hash}")]

    def prefetch_named(self, tensordict: str) -> list[Path]:
        """The same for the tensordict that a stored result names."""
        wheel = Published.parse("tensordict", tensordict)
        return [self._installed(wheel)] if wheel else []

    def _installed(self, tensordict: Tensordict) -> Path:
        return tensordicts.install(tensordict, self.runtime, self.cache, self._index)

    def chosen(self, commit: Commit, tensordict: Tensordict, reason: str) -> Build:
        package = self._install(commit, self.runtime, self.cache)
        return self._first_proven(commit, package, [(tensordict, Reason(reason))])

    def pair(self, base: Commit, head: Commit) -> tuple[Build, Build]:
        """Two commits to compare. They share a tensordict if they declare the same range."""
        old, new = self._own(base), self._own(head)
        same_range = pairing.declared_range(base) == pairing.declared_range(head)
        if same_range and old.tensordict != new.tensordict:
            with contextlib.suppress(BuildError):
                return self.crossed(old, new), new
            with contextlib.suppress(BuildError):
                return old, self.crossed(new, old)
        return old, new

    def again(self, commit: Commit, tensordict: str, kept: Path) -> Build:
        """The commit with the tensordict that a stored result names. `kept` holds old checkouts."""
        return self.chosen(commit, tensordicts.named(tensordict, self._override, kept), "as stored")

    def crossed(self, build: Build, other: Build) -> Build:
        """The one's TorchRL with the other's tensordict."""
        shared = (other.tensordict, Reason(f"shared with {other.commit.hash[:8]}", borrowed=True))
        return self._first_proven(build.commit, build.torchrl_folder, [shared])

    def _own(self, commit: Commit) -> Build:
        if self._override:
            return self.chosen(commit, self._override, "TORCHRL_ASV_TENSORDICT")
        package = self._install(commit, self.runtime, self.cache)
        # A choice is kept, so that it neither needs the index again nor moves as that grows.
        kept = self._choice(commit.hash) or self._choice_under_edits(commit)

        def candidates() -> Iterator[Candidate]:
            yield from filter(None, [kept])
            try:
                yield from pairing.candidates(commit, self._index)
            except UnavailableError:
                if not self.cache.shared:  # a job leaves it to its driver, which has a network
                    yield from self._cached(commit)
                    yield from pairing.at_hand(commit, self._index)
                raise

        build = self._first_proven(commit, package, candidates())
        if not build.reason.stopgap:
            self._keep_choice(commit, build.tensordict, build.reason)
        if not kept:
            self.cache.trim()
        return build

    def _keep_choice(self, commit: Commit, tensordict: Tensordict, reason: Reason) -> None:
        kept = self._choice(commit.hash)
        if not (kept and kept[0] == tensordict):
            with self.cache.creating(f"pairing-{commit.hash}") as draft:
                (draft / CHOICE).write_bytes(encode_choice(str(tensordict), reason))

    def _choice(self, known: str) -> Candidate | None:
        if not (entry := self.cache.get(f"pairing-{known}")):
            return None
        version, reason = decode_choice((entry / CHOICE).read_bytes())
        wheel = Published.parse("tensordict", version)
        return (wheel, reason) if wheel else None

    def _choice_under_edits(self, commit: Commit) -> Candidate | None:
        """Uncommitted edits have HEAD's date, and so as a rule its tensordict."""
        if commit.revision != WORKTREE:
            return None
        under = commit.repository.commit(f"{commit.hash}^")
        return self._choice(under.hash) if pairing.wishes(under) == pairing.wishes(commit) else None

    def _cached(self, commit: Commit) -> Iterator[Candidate]:
        """The tensordicts of earlier pairings: those of the nearest ancestors first."""
        paired = [entry.name.partition("-")[2] for entry in self.cache.newest_first("pairing-")]
        ancestors = {known: n for n, known in enumerate(commit.repository.hashes(commit.hash))}
        for known in sorted(paired, key=lambda known: ancestors.get(known, len(ancestors))):
            if choice := self._choice(known):
                why = f"the cached pairing of {known[:8]}, taken because the index is out of reach"
                yield choice[0], Reason(why, stopgap=True)

    def _first_proven(
        self, commit: Commit, package: Path, candidates: Iterable[Candidate]
    ) -> Build:
        failures: dict[Tensordict, CommandError] = {}
        absent: dict[Tensordict, UnavailableError] = {}
        for tensordict, reason in candidates:
            if tensordict in failures or tensordict in absent:
                continue
            if absent and not reason.stopgap:
                why = f", taken because {next(iter(absent))} is not to be had"
                reason = reason.adding(why, stopgap=True)
            if failures:
                reason = reason.adding(f"; {next(iter(failures))} did not import")
            try:
                folder = self._installed(tensordict)
            except UnavailableError as error:
                absent[tensordict] = error
                continue
            build = Build(commit, package, tensordict, folder, reason, self.runtime)
            try:
                self._prove(build)
            except CommandError as error:
                failures[tensordict] = error
                if not (suspected := import_faults.may_be_tensordicts(error.output, folder)):
                    break  # the commit's own fault: no other tensordict would help
                say(f"{commit.label} does not import with tensordict {tensordict}")
            else:
                for entry in build.folders.values():
                    self.cache.keep(entry, build)
                return build
        if absent and not failures:
            raise next(iter(absent.values()))
        if not failures:
            raise BuildError(f"No tensordict fits {commit.label}. Set TORCHRL_ASV_TENSORDICT.")
        raise BuildError(import_faults.message(commit, failures, suspected))

    def _prove(self, build: Build) -> None:
        key = f"proof-{digest(build.torchrl_folder.name, build.tensordict_folder.name)}"
        if self.cache.get(key):
            return
        with self.cache.creating(key), self.cache.scratch() as empty:
            if not (self._import_check and self._import_check(build, PROOF)):
                run_logged(
                    [self.runtime.python, "-c", f"{PROOF}import os; os._exit(0)"],
                    self.runtime.logs / f"import-{build.commit.hash[:8]}-{build.tensordict}.log",
                    cwd=empty,
                    env=self.runtime.environ() | build.variables() | {"MUJOCO_GL": "disable"},
                    timeout=PROOF_SECONDS,
                )
