"""Chromium, and a local server that shows a site under a sub-path."""

import contextlib
import functools
import http.server
import shutil
import subprocess
import threading
from pathlib import Path
from xml.etree import ElementTree

from playwright.sync_api import sync_playwright

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(Handler, directory=folder.parent.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{folder.parent.name}/{folder.name}/"
        finally:
            server.shutdown()


@contextlib.contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    assert program, "The site's tests need Chromium. Install it, or run ci/system-packages.sh."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextlib.contextmanager
def visiting(browser, url, width=1100):
    """Fails on any script error, failed request, or request to another host."""
    faults = []
    viewport = {"width": width, "height": 800}
    with browser.new_context(
        has_touch=True, viewport=viewport, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("response", lambda response: response.status < 400 or faults.append(response.url))

        def block(route):
            faults.append(route.request.url)
            route.abort()

        page.route(lambda address: not address.startswith(url.partition("#")[0]), block)
        page.goto(url)
        yield page
    assert faults == []


def axe_source(folder):
    shutil.copytree(Path(__file__).with_name("npm"), folder, dirs_exist_ok=True)
    subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit"], cwd=folder, check=True)
    return (folder / "node_modules/axe-core/axe.min.js").read_text()


def feed_of(page, url):
    """Each entry's text, by its title."""
    feed = ElementTree.fromstring(page.request.get(f"{url}regressions.xml").text())
    return {e.find("{*}title").text: e.find("{*}content").text for e in feed.findall("{*}entry")}
