"""Cached copies of tensordict, from a published wheel or from the user's checkout."""

import hashlib
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..git.command import git
from ..support.console import say
from ..support.errors import Error
from ..support.hashing import digest
from ..support.processes import CommandError
from . import compiler
from .cache import Cache
from .index import Index, Published, unpack
from .runtime import Runtime
from .wheels import build_wheel


@dataclass(frozen=True)
class Checkout:
    """A tensordict source folder as it is now, uncommitted changes included."""

    path: Path

    @cached_property
    def files(self) -> list[Path]:
        if (self.path / ".git").exists():
            listed = git(self.path, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
            paths = [self.path / name for name in listed.split("\0")]
        else:
            paths = [path for path in self.path.rglob("*") if "__pycache__" not in path.parts]
        return sorted(path.relative_to(self.path) for path in paths if path.is_file())

    @cached_property
    def content(self) -> str:
        hashes = [
            hashlib.sha256((self.path / name).read_bytes()).hexdigest() for name in self.files
        ]
        return digest(list(map(str, self.files)), hashes)

    def __str__(self) -> str:
        return f"checkout-{self.content[:8]}"


Tensordict = Published | Checkout


def parse_override(text: str, base: Path) -> Tensordict:
    if wheel := Published.parse("tensordict", text):
        return wheel
    path = base / Path(text).expanduser()
    if not (path / "tensordict" / "__init__.py").is_file():
        raise Error(
            f"TORCHRL_ASV_TENSORDICT is {text!r}, which is neither a version (0.15.7,"
            " nightly-2026.10.26) nor a tensordict checkout. Set it to one of those, or unset it."
        )
    return Checkout(path)


def install(tensordict: Tensordict, runtime: Runtime, cache: Cache, index: Index) -> Path:
    if isinstance(tensordict, Published):
        inputs: list[object] = [runtime.site_packages.parent.name]
    else:
        inputs = [tensordict.content, runtime.identity(), compiler.identify(runtime.environ())]
    key = f"tensordict-{tensordict}-{digest(inputs)[:8]}"
    if entry := cache.get(key):
        return entry
    with cache.scratch() as scratch, cache.creating(key) as draft:
        if isinstance(tensordict, Published):
            wheel = index.download(tensordict, scratch)
        else:
            wheel = _build(tensordict, runtime, scratch / "source")
        unpack(wheel, "tensordict", draft)
    return cache.path(key)


def _build(checkout: Checkout, runtime: Runtime, source: Path) -> Path:
    say(f"Building tensordict from {checkout.path}")
    for name in checkout.files:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(checkout.path / name, source / name)
    stated = source / "version.txt"
    version = stated.read_text().strip() if stated.exists() else "0"
    environ = runtime.environ() | {"SETUPTOOLS_SCM_PRETEND_VERSION": version}
    try:
        return build_wheel(runtime, source, runtime.logs / "build-tensordict.log", environ)
    except CommandError as error:
        raise Error(f"The tensordict in {checkout.path} does not build: {error}") from None
