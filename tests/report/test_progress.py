"""Progress in a terminal and in a log."""

import io
import re
import sys

import pytest

from torchrl_asv.support import progress
from torchrl_asv.support.console import say
from torchrl_asv.support.live import print_styled, view

NAME = "[red]case[/red] :smile: \x1b[2J"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_log_gets_no_line_twice(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LOGGED_EVERY_SECONDS", 0)
    monkeypatch.setattr(progress, "_logged", set())
    for batch in ("aaba", "ba"):
        with progress.Progress() as shown:
            for row in batch:
                shown.show("Timing", [row, "other"])
    assert capsys.readouterr().out == "· Timing; a\n· Timing; b\n"


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_view_in_which_text_stays_text(monkeypatch, no_color):
    monkeypatch.setattr(sys, "stdout", screen := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    with progress.Progress() as shown:
        shown.show("Timing", [NAME])
        say("It stays")
        progress.heartbeat("still working")
    print_styled([("[blue]Slower", "red")])
    text = screen.getvalue()
    assert not view.lines and "\x1b[2K· It stays\n" in text and "[blue]Slower" in text
    assert text.count("[red]case[/red] :smile: \\u001b[2J") >= 3 and "still working" in text
    assert bool(re.search(r"\x1b\[31m", text)) != bool(no_color)
