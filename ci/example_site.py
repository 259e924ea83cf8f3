"""`make site`: the overview of the built-in releases, kept apart from any results of your own."""

import argparse
import functools
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from playwright.sync_api import sync_playwright

from torchrl_asv.project import config, layout

# It shares these with the repository's own `.asv/`.
SHARED = ("env", "cache", "npm")
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


class _Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def _project() -> Path:
    folder = layout.state_folder("example")
    (folder / layout.STATE).mkdir(exist_ok=True)
    for name in SHARED:
        (link := folder / layout.STATE / name).unlink(missing_ok=True)
        link.symlink_to(layout.state_folder(name))
    contents = config.contents(layout.BUILT_IN_HISTORY, layout.INSTALLED_SUITE)
    (folder / config.NAME).write_text(json.dumps(contents))
    return folder


def _asv(folder: Path, *arguments: str) -> int:
    """Always on the built-in history, whatever this shell is set up to measure."""
    environ = {name: text for name, text in os.environ.items() if not name.startswith("TORCHRL_")}
    environ["TORCHRL_ASV_SET"] = "overview"
    command = [sys.executable, "-m", "asv", *arguments]
    return subprocess.run(command, cwd=folder, env=environ).returncode


def _photograph(site: Path, picture: Path) -> None:
    """Prints the overview's text too."""
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        sys.exit("The picture needs Chromium. Install it, or run ci/system-packages.sh.")
    handler = functools.partial(_Quiet, directory=site)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as driver:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = driver.chromium.launch(executable_path=program, args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": 1000, "height": 600})
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        areas = page.locator(".areas").bounding_box()
        assert areas
        page.set_viewport_size({"width": 1000, "height": round(areas["y"] + areas["height"]) + 8})
        page.screenshot(path=picture)
        print(*page.locator("main :is(h2, h3, p)").all_text_contents(), sep="\n")
        server.shutdown()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", nargs="?", default="ALL", help="such as main~2..main")
    parser.add_argument("--picture", type=Path, help="save the overview there, and serve nothing")
    args = parser.parse_args()
    folder = _project()
    status = _asv(folder, "run", "--skip-existing-successful", args.commits, "-m", "example")
    if failed := _asv(folder, "publish"):
        return failed
    if args.picture:
        _photograph(folder / ".asv/html", args.picture)
        return status
    return _asv(folder, "preview") or status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:  # which is how the preview ends
        sys.exit(130)
