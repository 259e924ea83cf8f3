"""The driver's wait for the process of a case."""

import os
import socket
from types import SimpleNamespace

from torchrl_asv.engine import process
from torchrl_asv.worker.channel import Channel


def test_a_long_wait_names_its_case(monkeypatch, capsys):
    monkeypatch.setattr(process, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(process, "signal_group", lambda _: None)
    (ours, theirs), (reading, writing) = socket.socketpair(), os.pipe()
    build = SimpleNamespace(commit=SimpleNamespace(label="abc123"))
    case = process.CaseProcess("a.time_it", 0, Channel(ours.detach()), reading, 99, build, int)
    with theirs, os.fdopen(writing):
        assert case.poll(0.02) is None
        case.close()
    assert "s (a.time_it on abc123)" in capsys.readouterr().out
