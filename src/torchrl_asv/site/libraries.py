"""The script libraries of the charts, from npm by a lock file, in place of their CDNs."""

import re
import shutil
from pathlib import Path

from filelock import FileLock

from ..project import layout
from ..support.console import say
from ..support.errors import MachineError
from ..support.hashing import digest
from ..support.processes import CommandError, run_logged
from ..support.scratch import temporary_folder

LOCKED = Path(__file__).with_name("npm")
FOLDER = "libraries"
# The file in a package that stands for each file name on a CDN.
FILES = {
    "jquery-3.3.1.min.js": "jquery/dist/jquery.min.js",
    **{
        f"jquery.flot{part}.min.js": f"jquery.flot/jquery.flot{part}.js"
        for part in ("", ".time", ".selection", ".categories")
    },
    "jquery.flot.orderBars.js": "flot-orderbars/js/jquery.flot.orderBars.js",
    "stupidtable.min.js": "stupid-table-plugin/stupidtable.min.js",
    "md5.min.js": "blueimp-md5/js/md5.min.js",
    "bootstrap.min.js": "bootstrap/dist/js/bootstrap.min.js",
    "bootstrap.min.css": "bootstrap/dist/css/bootstrap.min.css",
}
# For our own page of a case.
OURS = ("uplot/dist/uPlot.iife.min.js", "uplot/dist/uPlot.min.css")
REMOTE_FILE = re.compile(r'(src|href)="https://[^"]*/([^/"]+)" integrity="[^"]*" crossorigin="\w+"')
NPM_SECONDS = 180


def localize(page: Path) -> None:
    """Copy the libraries beside the page and point it at them, or say why it keeps its CDNs."""
    with FileLock(layout.state_folder("npm") / "lock"):  # projects may share that folder
        packages = _installed()
    if not packages:
        return
    target = page.parent / FOLDER
    fonts = (path.relative_to(packages) for path in packages.glob("bootstrap/dist/fonts/*"))
    licences = (path.relative_to(packages) for path in packages.glob("*/LICENSE*"))
    for name in (*map(Path, (*FILES.values(), *OURS)), *fonts, *licences):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(packages / name, target / name)
    text = REMOTE_FILE.sub(lambda m: f'{m[1]}="{FOLDER}/{FILES[m[2]]}"', page.read_text())
    page.write_text(text)


def _installed() -> Path | None:
    cache = layout.state_folder("npm")
    packages = cache / digest((LOCKED / "package-lock.json").read_text())
    if all((packages / name).is_file() for name in (*FILES.values(), *OURS)):
        return packages
    consequence = "so a case's page has no chart, and asv's charts load their libraries from CDNs"
    if not shutil.which("npm"):
        say(f"npm is not installed, {consequence}. Install Node.js to publish copies of them.")
        return None
    say("Fetching the charts' script libraries with npm")
    with temporary_folder(cache) as draft:
        shutil.copytree(LOCKED, draft, dirs_exist_ok=True)
        command = [
            "npm",
            "ci",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--prefer-offline",
            "--fetch-retries=0",
        ]
        log = layout.state_folder("logs") / "npm.log"
        try:
            run_logged(command, log, cwd=Path(draft), timeout=NPM_SECONDS)
        except (CommandError, MachineError) as error:
            say(f"npm failed, {consequence}: {error}")
            return None
        shutil.rmtree(packages, ignore_errors=True)
        Path(draft, "node_modules").rename(packages)
    return packages
