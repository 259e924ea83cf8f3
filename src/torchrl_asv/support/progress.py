"""A progress line: rewritten in place on a terminal, and printed now and then when piped."""

import contextlib
import shutil
import sys
import threading
import time
from collections.abc import Iterator

from .console import duration, escaped, say

PIPED_EVERY_SECONDS = 20
SILENT_SECONDS = 10


class Progress:
    """Leaving its `with` block clears the line."""

    def __init__(self) -> None:
        self._printed_at = -float("inf")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def say(self, line: str) -> None:
        """Print a line that stays."""
        self._clear()
        say(line)

    def _clear(self) -> None:
        if sys.stdout.isatty():
            print("\r\x1b[K", end="", flush=True)

    def show(self, text: str) -> None:
        if sys.stdout.isatty():
            line = f"· {escaped(text)}"[: shutil.get_terminal_size().columns - 1]
            print(f"\r\x1b[K{line}", end="", flush=True)
        elif time.monotonic() - self._printed_at >= PIPED_EVERY_SECONDS:
            self._printed_at = time.monotonic()
            say(text)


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
