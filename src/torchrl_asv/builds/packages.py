"""A commit's importable `torchrl`: its git tree, plus whatever its build adds to that.

The additions (the extension, a version file) depend only on the native inputs. They come from one
real build, and serve every commit that has the same inputs.
"""

import dataclasses
import filecmp
import os
import shutil
from pathlib import Path

from packaging.utils import parse_wheel_filename

from ..git.repository import Commit
from ..support.console import say
from ..support.errors import BuildError
from ..support.hashing import digest
from ..support.processes import CommandError
from . import compiler, cuda
from .cache import Cache
from .index import is_version, unpack
from .native import NativeInputs
from .runtime import Runtime

BUILT_VERSION = "built-version.txt"
# This file marks a package whose extension was left out.
UNCOMPILED = "uncompiled"


def install(commit: Commit, runtime: Runtime, cache: Cache) -> Path:
    if "torchrl/__init__.py" not in commit.files:
        raise BuildError(f"{commit.label} has no torchrl package. Name a commit of TorchRL.")
    inputs, native = _inputs(commit, runtime)
    key = f"torchrl-{digest(commit.package_tree, native)}"
    if entry := cache.get(key):
        cache.get(f"native-{native}")  # used, and so kept for the next commit
        return entry
    additions = cache.get(f"native-{native}") or _build(commit, inputs, native, runtime, cache)
    with cache.creating(key) as draft:
        commit.export(draft / "torchrl", "torchrl")
        shutil.copytree(additions / "torchrl", draft / "torchrl", dirs_exist_ok=True)
        built = (additions / BUILT_VERSION).read_text()
        version = _write_metadata(commit, built, draft)
        # The additions may come from another commit's build, so they get this one's version.
        for generated in (additions / "torchrl").glob("*version.py"):
            text = generated.read_text().replace(built, version)
            (draft / "torchrl" / generated.name).write_text(text)
        borrow_bytecode(cache, "torchrl-", draft)
    return cache.path(key)


def install_uncompiled(commit: Commit, runtime: Runtime, cache: Cache) -> Path:
    """The same without its extension, in a second or two. No verdict may rest on it."""
    key = f"torchrl-{digest(commit.package_tree, _inputs(commit, runtime)[1], UNCOMPILED)}"
    if not cache.get(key):
        with cache.creating(key) as draft:
            commit.export(draft / "torchrl", "torchrl")
            (draft / UNCOMPILED).touch()
            _write_metadata(commit, "0", draft)
            borrow_bytecode(cache, "torchrl-", draft)
    return cache.path(key)


def needs_compiling(commit: Commit, runtime: Runtime, cache: Cache) -> bool:
    inputs, native = _inputs(commit, runtime)
    return inputs.has_sources and not cache.path(f"native-{native}").exists()


def native_key(commit: Commit, runtime: Runtime) -> str:
    """The cache entry without which the commit needs a real build."""
    return f"native-{_inputs(commit, runtime)[1]}"


def _inputs(commit: Commit, runtime: Runtime) -> tuple[NativeInputs, str]:
    environ = runtime.environ()
    if runtime.has_cuda and runtime.device == "cpu":
        environ |= cuda.NO_TOOLKIT
    nvcc, gpus = cuda.toolkit(environ) if runtime.has_cuda else ("", {})
    headers = cuda.headers(environ, runtime.torch_folder) if nvcc else {}
    inputs = NativeInputs.of(commit, environ | gpus | headers)
    tools = compiler.identify(environ)
    if nvcc:
        tools.append(nvcc)
    return inputs, digest(dataclasses.asdict(inputs), tools, runtime.identity())


def _build(
    commit: Commit, inputs: NativeInputs, native: str, runtime: Runtime, cache: Cache
) -> Path:
    doing = "compiling its extension, which takes up to a few minutes" if inputs.has_sources else ""
    say(f"Building {commit.label}: {doing or 'it has no C++ sources to compile'}")
    log = runtime.logs / f"build-{commit.hash[:8]}.log"
    with cache.scratch() as scratch, cache.creating(f"native-{native}") as draft:
        commit.checkout(scratch / "source")
        environ = inputs.build_environ(runtime.environ())
        objects = cache.workspace(f"objects-{digest(compiler.identify(environ))}")
        try:
            with compiler.caching(environ, objects, runtime.version("torch")) as environ:
                wheel = runtime.build_wheel(scratch / "source", log, environ)
        except CommandError as error:
            raise BuildError(f"{commit.label} does not build: {error}") from None
        unpack(wheel, "torchrl", scratch / "built")
        (draft / "torchrl").mkdir()
        for path in (scratch / "built" / "torchrl").rglob("*"):
            name = path.relative_to(scratch / "built")
            if path.is_file() and name.as_posix() not in commit.files:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                path.rename(draft / name)
        if inputs.has_sources and not any((draft / "torchrl").glob("_torchrl*")):
            raise BuildError(f"{commit.label} has C++ sources but built no extension. See {log}")
        (draft / BUILT_VERSION).write_text(str(parse_wheel_filename(wheel.name)[1]))
    return cache.path(f"native-{native}")


def _write_metadata(commit: Commit, built: str, draft: Path) -> str:
    """Returns its version: the one that the commit states, or else `built`."""
    stated = commit.read("version.txt").strip()
    version = f"{(stated if is_version(stated) else built).partition('+')[0]}+g{commit.hash[:7]}"
    metadata = draft / f"torchrl-{version}.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Metadata-Version: 2.1\nName: torchrl\nVersion: {version}\n")
    return version


def borrow_bytecode(cache: Cache, prefix: str, draft: Path) -> None:
    """Spare Python compiling the modules that the newest such entry has too, byte for byte."""
    if not (sibling := next(iter(cache.newest_first(prefix)), None)):
        return
    for compiled in sibling.rglob("*.pyc"):
        source = compiled.parent.parent / f"{compiled.name.partition('.')[0]}.py"
        ours = draft / source.relative_to(sibling)
        if source.is_file() and ours.is_file() and filecmp.cmp(source, ours, shallow=False):
            (ours.parent / "__pycache__").mkdir(exist_ok=True)
            shutil.copy(compiled, ours.parent / "__pycache__")
            stat = source.stat()  # Python trusts bytecode by its source's time
            os.utime(ours, ns=(stat.st_atime_ns, stat.st_mtime_ns))
