"""The script libraries of the charts, from npm by a lock file, in place of their CDNs."""

import re
import shutil
from pathlib import Path

from ..project import npm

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
WITHOUT = "so a case's page has no chart, and asv's charts load their libraries from CDNs"


def localize(page: Path) -> None:
    """Copy the libraries beside the page and point it at them, or say why it keeps its CDNs."""
    if not (packages := npm.installed(LOCKED, (*FILES.values(), *OURS), WITHOUT)):
        return
    target = page.parent / FOLDER
    fonts = (path.relative_to(packages) for path in packages.glob("bootstrap/dist/fonts/*"))
    licences = (path.relative_to(packages) for path in packages.glob("*/LICENSE*"))
    for name in (*map(Path, (*FILES.values(), *OURS)), *fonts, *licences):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(packages / name, target / name)
    text = REMOTE_FILE.sub(lambda m: f'{m[1]}="{FOLDER}/{FILES[m[2]]}"', page.read_text())
    page.write_text(text)
