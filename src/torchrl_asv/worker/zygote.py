"""Imports torch and tensordict once for a round, and forks the servers of that round's Builds."""

import contextlib
import importlib
import importlib.util
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from . import children, server
from .benchmarks import suite_modules
from .bytecode import check_by_hash
from .channel import Channel
from .protocol import Died, ForkServer, Preload
from .system import SYSTEM


def serve(control: Channel) -> NoReturn:
    channels: dict[int, Channel] = {}

    def report_deaths(*_: object) -> None:
        for pid in list(channels):
            with contextlib.suppress(OSError):
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    with channels.pop(pid) as channel:
                        channel.post(Died(os.waitstatus_to_exitcode(status)))

    def become_server(channel: Channel) -> None:
        for other in channels.values():
            other.close()
        server.serve(channel)

    with contextlib.suppress(EOFError, ConnectionError):
        _preload(control.expect(Preload).packages)
        signal.signal(signal.SIGCHLD, report_deaths)
        while True:
            variables = control.expect(ForkServer).variables
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
            pid, channels[pid] = children.start(control, "server", become_server, variables)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            report_deaths()
    os._exit(0)


def _preload(packages: Sequence[str]) -> None:
    """The suite's packages go first, for the variables that they set. Servers report any error."""
    for spec in filter(None, map(importlib.util.find_spec, packages)):
        if spec.origin and Path(spec.origin).parent.is_symlink():  # a suite, which its user edits
            for source in suite_modules(Path(spec.origin).parent).values():
                check_by_hash(source)
    if not (SYSTEM.forks and packages):
        return
    sys.modules["torchrl"] = None  # type: ignore[assignment]  # each server has its own
    for name in (*packages, "tensordict"):
        with contextlib.suppress(Exception, SystemExit):
            importlib.import_module(name)
    for name in list(sys.modules):
        if name.partition(".")[0] in ("torchrl", *packages):
            del sys.modules[name]
