"""What a terminal gets beyond plain lines. rich is imported only once there is a terminal."""

import contextlib
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.live import Live

# A line, and its style as rich names it.
Styled = tuple[str, str]


def _console() -> "Console":
    from rich.console import Console

    return Console(file=sys.stdout, markup=False, emoji=False, highlight=False)


def print_styled(lines: Sequence[Styled]) -> None:
    console = _console()
    for line, style in lines:
        console.print(line, style=style, soft_wrap=True)


class View:
    """The lines at the foot of the terminal, which are drawn over again.

    No thread animates them, since it would take turns on the cores that measure.
    """

    def __init__(self) -> None:
        self.lines: Sequence[Styled] = ()
        self._live: Live | None = None
        self._lock = threading.RLock()

    def draw(self, lines: Sequence[Styled]) -> None:
        """No lines clear it."""
        with self._lock:
            self.lines = lines
            if lines:
                self._update()
            elif self._live:
                self._live.stop()
                self._live = None

    def _update(self) -> None:
        from rich.console import Group
        from rich.live import Live
        from rich.text import Text

        if not self._live:
            self._live = Live(
                console=_console(),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            self._live.console.show_cursor()  # or Ctrl-Z would leave the shell without one
        rows = (Text(line, style, no_wrap=True, overflow="ellipsis") for line, style in self.lines)
        self._live.update(Group(*rows), refresh=True)

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """What the block prints stays above the view."""
        with self._lock:
            lines = self.lines
            self.draw(())
            yield
            self.draw(lines)


view = View()
