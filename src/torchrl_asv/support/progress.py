"""Progress: a live view on a terminal, and in a log a line now and then, never the same twice."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from .console import duration, escaped, say
from .live import view
from .starting import waited

LOGGED_EVERY_SECONDS = 20
SILENT_SECONDS = 10
MOST_ROWS = 10
HEARTBEAT = "dim"

# A command shows one kind of work many times, as for each batch of cases.
_logged: set[str] = set()


def _is_live() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def _one_line(text: str) -> str:
    return escaped(text).replace("\n", " ")


class Progress:
    """Leaving its `with` block clears the view."""

    def __init__(self, announced: bool = False) -> None:
        """If a line has just `announced` the work, a log needs no other at once."""
        self._logged_at = time.monotonic() if announced else -float("inf")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        view.draw(())

    def show(self, text: str, rows: Iterable[str] = ()) -> None:
        """A log gets the first of the `rows` only. Those that are not shown are not asked for."""
        if _is_live():
            below = [(f"    {_one_line(row)}", "") for row in islice(rows, MOST_ROWS)]
            view.draw([(f"· {_one_line(text)}", "bold"), *below])
        elif time.monotonic() - self._logged_at >= LOGGED_EVERY_SECONDS:
            line = "; ".join([text, *islice(rows, 1)])
            if line not in _logged:
                self._logged_at = time.monotonic()
                say_once(line)


def say_once(line: str) -> None:
    if line not in _logged:
        _logged.add(line)
        say(line)


def heartbeat(text: str) -> None:
    """A sign of life from one long step. In a live view, it stays until the next news."""
    if lines := [line for line in view.lines if line[1] != HEARTBEAT]:
        view.draw([*lines, (f"    {_one_line(text)}", HEARTBEAT)])
    else:
        say_once(f"  {text}; {duration(waited())} in all")


@contextlib.contextmanager
def still_at(work: str) -> Iterator[None]:
    """For a block that prints nothing. If it lasts, a line says how long it has taken."""
    started, ended = time.monotonic(), threading.Event()

    def show() -> None:
        while not ended.wait(SILENT_SECONDS):
            line.show(f"{work}, for {duration(time.monotonic() - started)} now")

    with Progress() as line:
        (thread := threading.Thread(target=show, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
