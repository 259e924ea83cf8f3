"""The driver's wait for the process of a case."""

import os
import socket
from types import SimpleNamespace

import pytest

from torchrl_asv.engine import process, turns
from torchrl_asv.engine.outcomes import TimedOutError
from torchrl_asv.support.clock import Clock
from torchrl_asv.worker.channel import Channel


def test_a_long_wait_names_its_case(monkeypatch, capsys):
    monkeypatch.setattr(process, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(process, "signal_group", lambda _: None)
    (ours, theirs), (reading, writing) = socket.socketpair(), os.pipe()
    build = SimpleNamespace(commit=SimpleNamespace(label="abc123"))
    case = process.CaseProcess(
        "a.time_it", 0, Channel(ours.detach()), reading, 99, build, None, int
    )
    with theirs, os.fdopen(writing):
        assert not case.poll(0.02)
        case.close()
    assert "s (a.time_it on abc123)" in capsys.readouterr().out


def test_a_setup_that_hangs_on_both_sides_costs_one_timeout(monkeypatch):
    class Hanging:
        left, concurrent = 60, False

        def poll(self, seconds):
            if self.left <= 0:
                raise TimedOutError
            clock.seconds += seconds
            self.spend(seconds)

        def spend(self, seconds):
            self.left -= seconds

        def send(self, *_):
            pass

        pause = send

    clock = SimpleNamespace(seconds=0, now=lambda: clock.seconds)
    monkeypatch.setattr(turns, "clock", clock)
    sides = turns.Turns(problems := [None, None])
    sides.processes = {0: Hanging(), 1: Hanging()}
    sides.set_up(alone=True)
    assert all(problems) and clock.seconds == pytest.approx(60, abs=0.1)


def test_time_spent_suspended_does_not_count_toward_a_timeout(monkeypatch):
    wall = SimpleNamespace(seconds=0, monotonic=lambda: wall.seconds)
    monkeypatch.setattr("torchrl_asv.support.clock.time", wall)
    monkeypatch.setattr(process, "clock", clock := Clock())
    (ours, theirs), (reading, writing) = socket.socketpair(), os.pipe()
    case = process.CaseProcess("a.time_it", 0, Channel(ours.detach()), reading, 5, None, None, int)
    waits = iter([600, 1, 1, 1, 1, 1])

    def select(_):
        wall.seconds += (seconds := next(waits))
        if seconds == 600:
            clock.resume()
        return []

    monkeypatch.setattr(case._selector, "select", select)
    with theirs, os.fdopen(writing), pytest.raises(TimedOutError):
        case.poll(99)
    assert wall.seconds == 605
