"""A progress line: rewritten in place on a terminal, and printed now and then when piped."""

import shutil
import sys
import time

from .console import escaped, say

PIPED_EVERY_SECONDS = 20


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
