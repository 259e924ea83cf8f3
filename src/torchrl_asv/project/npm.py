"""Script libraries for pages, from npm by a lock file."""

import shutil
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from ..support import offline
from ..support.console import say
from ..support.errors import MachineError
from ..support.hashing import digest
from ..support.processes import CommandError, run_logged
from ..support.scratch import temporary_folder
from . import layout

INSTALL = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
NPM_SECONDS = 180
ARCHIVE = "scripts-"


def installed(locked: Path, files: Iterable[str], consequence: str) -> Path | None:
    """The folder of the packages that hold the `files`. Otherwise it says the `consequence`."""
    cache = layout.state_folder("npm")
    packages = cache / digest((locked / "package-lock.json").read_text())
    with FileLock(cache / "lock"):  # projects may share that folder
        if all((packages / name).is_file() for name in files):
            return packages
        if archive := offline.carried(f"{ARCHIVE}{packages.name}.zip"):
            with temporary_folder(cache) as draft:
                try:
                    shutil.unpack_archive(archive, draft / "packages")
                except (shutil.ReadError, zipfile.BadZipFile, zlib.error):
                    say(f"{archive} is damaged, {consequence}. Copy it again.")
                    return None
                shutil.rmtree(packages, ignore_errors=True)
                return (draft / "packages").rename(packages)
        if not shutil.which("npm"):
            say(f"npm is not installed, {consequence}. Install Node.js, which has it.")
            return None
        say("Fetching script libraries with npm, once")
        with temporary_folder(cache) as draft:
            shutil.copytree(locked, draft, dirs_exist_ok=True)
            log = layout.state_folder("logs") / "npm.log"
            try:
                run_logged([*INSTALL, "--fetch-retries=0"], log, cwd=draft, timeout=NPM_SECONDS)
            except (CommandError, MachineError) as error:
                say(f"npm failed, {consequence}: {error}")
                return None
            shutil.rmtree(packages, ignore_errors=True)
            (draft / "node_modules").rename(packages)
    return packages


def pack(locked: Path, files: Iterable[str], folder: Path) -> None:
    """Add them to a folder of wheels."""
    if packages := installed(locked, files, "so pages made from this folder have no charts"):
        path = folder / f"{ARCHIVE}{packages.name}.zip"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in filter(Path.is_file, packages.rglob("*")):
                archive.write(file, file.relative_to(packages))
