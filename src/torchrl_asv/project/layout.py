"""Where things live: the suite, and the state under `.asv/`."""

import hashlib
import os
import shlex
import tempfile
from pathlib import Path

from ..support.errors import Error

STATE = Path(".asv")
RESULTS = STATE / "results"
# Copies of the tensordict checkouts that series are paired with.
REFERENCES = "references"
BUILT_IN_HISTORY = ".asv/releases"
# As `benchmark_dir`, this stands for `installed_suite()`, so a config works on any machine.
INSTALLED_SUITE = "<installed>"


def installed_suite() -> Path:
    package = Path(__file__).parents[1]
    bundled = package / "bundled" / "benchmarks"
    return bundled if bundled.is_dir() else package.parent.parent / "benchmarks"


def suite_folder(benchmark_dir: str) -> Path:
    return installed_suite() if benchmark_dir == INSTALLED_SUITE else Path(benchmark_dir).absolute()


def state_folder(name: str) -> Path:
    """A folder under `.asv/`, which git ignores wherever it is."""
    folder = (STATE / name).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    ignore = STATE / ".gitignore"
    if not ignore.exists():
        ignore.write_text("*\n")
    return folder


def shell_safe(folder: Path) -> Path:
    """The folder, or a lasting link to it: `torch.compile` puts paths in commands unquoted."""
    if shlex.quote(str(folder)) == str(folder):
        return folder
    links = Path(tempfile.gettempdir(), f"torchrl-asv-{os.getuid()}")
    links.mkdir(mode=0o700, exist_ok=True)
    if links.lstat().st_uid != os.getuid():
        raise Error(f"{links} belongs to another user. Set TMPDIR to a folder of your own.")
    link = links / hashlib.sha256(bytes(folder)).hexdigest()[:12]
    if not link.is_symlink():
        link.symlink_to(folder)
    return link
