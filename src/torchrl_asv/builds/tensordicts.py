"""Cached copies of tensordict, from a published wheel or from the user's checkout."""

import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..git.command import GitError, blob_id, git
from ..git.repository import BUILT, Commit, Repository
from ..support.console import say
from ..support.errors import BuildError, Error
from ..support.hashing import digest
from ..support.processes import CommandError
from ..support.scratch import temporary_folder
from . import compiler
from .cache import Cache
from .index import Index, Published, unpack
from .packages import borrow_bytecode
from .runtime import Runtime

# What a build reads: the package, and the files at the top that are not prose.
SOURCE = re.compile(r"^tensordict/|^[^/]*(?<!\.md)$")
PYTHON = re.compile(r"^tensordict/.*\.pyi?$")


@dataclass(frozen=True)
class Checkout:
    """A tensordict source folder at a commit, or else as it is now, uncommitted edits included."""

    path: Path
    commit: str = ""

    @cached_property
    def files(self) -> dict[str, str]:
        """Git's id of each file's content."""
        if self.commit:
            return self._committed.files
        if (self.path / ".git").exists():
            listed = git(self.path, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
            paths = [self.path / name for name in listed.split("\0")]
        else:
            paths = list(self.path.rglob("*"))
        names = [path.relative_to(self.path).as_posix() for path in paths if path.is_file()]
        sources = [name for name in names if not BUILT.search(name)]
        return {name: blob_id((self.path / name).read_bytes()) for name in sources}

    def content(self, *, python: bool = True) -> str:
        names = [name for name in self.files if SOURCE.search(name)]
        if not python:
            names = [name for name in names if not PYTHON.search(name)]
        return digest({name: self.files[name] for name in names})

    def export(self, folder: Path) -> None:
        if self.commit:
            self._committed.export(folder)
            return
        for name in self.files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.path / name, folder / name)

    @property
    def _committed(self) -> Commit:
        return Commit(Repository(self.path, package="tensordict"), self.commit)

    def __str__(self) -> str:
        return f"commit-{self.commit[:12]}" if self.commit else f"checkout-{self.content()[:8]}"


Tensordict = Published | Checkout


def parse_override(variable: str, text: str, base: Path) -> Tensordict:
    if wheel := Published.parse("tensordict", text):
        return wheel
    for folder, revision in ((text, ""), text.rpartition("@")[::2]):
        path = base / Path(folder).expanduser()
        if folder and (path / "tensordict" / "__init__.py").is_file():
            if not revision:
                return Checkout(path)
            try:
                name = f"{revision}^{{commit}}"
                return Checkout(path, git(path, "rev-parse", "--verify", "--end-of-options", name))
            except GitError:
                raise Error(
                    f"{path}, of {variable}, has no revision {revision!r}. Check it, or fetch it."
                ) from None
    raise Error(
        f"{variable} is {text!r}, which is neither a version (0.15.7, nightly-2026.10.26) nor a"
        " tensordict checkout (PATH or PATH@REV). Set it to one of those, or unset it."
    )


def preserve(tensordict: Tensordict, kept: Path) -> None:
    """Copy a checkout with uncommitted edits, which no commit could give back."""
    copy = kept / str(tensordict)
    if isinstance(tensordict, Checkout) and not tensordict.commit and not copy.exists():
        with temporary_folder(kept) as draft:
            tensordict.export(draft / "source")
            (draft / "source").rename(copy)


def named(name: str, override: Tensordict | None, kept: Path) -> Tensordict:
    """The very tensordict that a stored result names."""
    if found := Published.parse("tensordict", name) or (str(override) == name and override):
        return found
    if (kept / name).is_dir() and str(copy := Checkout(kept / name)) == name:
        return copy
    if name.startswith("commit-") and isinstance(override, Checkout):
        return parse_override("the reference", f"{override.path}@{name[7:]}", Path())
    raise BuildError(f"its tensordict, {name}, has been edited since, and {kept} has no copy.")


def install(tensordict: Tensordict, runtime: Runtime, cache: Cache, index: Index) -> Path:
    if isinstance(tensordict, Published):
        key = f"tensordict-{tensordict}-{digest(runtime.platform)[:8]}"
        if not cache.get(key):
            with cache.scratch() as scratch, cache.creating(key) as draft:
                unpack(index.download(tensordict, scratch), "tensordict", draft)
        return cache.path(key)
    tools = [runtime.identity(), compiler.identify(runtime.environ())]
    key = f"tensordict-source-{digest(tensordict.content(), tools)}"
    if not cache.get(key):
        inputs = digest(tensordict.content(python=False), tools)
        additions = _additions(tensordict, runtime, cache, inputs)
        with cache.scratch() as scratch, cache.creating(key) as draft:
            tensordict.export(scratch / "source")
            (scratch / "source/tensordict").rename(draft / "tensordict")
            shutil.copytree(additions, draft, dirs_exist_ok=True)
            borrow_bytecode(cache, "tensordict-source-", draft)
    return cache.path(key)


def _additions(checkout: Checkout, runtime: Runtime, cache: Cache, inputs: str) -> Path:
    """What a build adds to the source. No Python file of the package has a part in that."""
    if not cache.get(key := f"tensordict-native-{inputs}"):
        say(f"Building tensordict from {checkout.path}")
        with cache.scratch() as scratch, cache.creating(key) as draft:
            checkout.export(source := scratch / "source")
            stated = source / "version.txt"
            version = stated.read_text().strip() if stated.exists() else "0"
            environ = runtime.environ() | {
                "SETUPTOOLS_SCM_PRETEND_VERSION": version,
                "pybind11_DIR": str(runtime.bottom.site_packages / "pybind11/share/cmake/pybind11"),
            }
            try:
                wheel = runtime.build_wheel(source, runtime.logs / "build-tensordict.log", environ)
            except CommandError as error:
                raise Error(f"The tensordict in {checkout.path} does not build: {error}") from None
            unpack(wheel, "tensordict", draft / "built")
            for name in checkout.files:
                (draft / "built" / name).unlink(missing_ok=True)
    return cache.path(key) / "built"
