"""The fork server: imports one Build once, then forks a process for each case."""

import contextlib
import gc
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from multiprocessing import resource_tracker
from typing import Any, NoReturn

import psutil

from . import children, session
from .channel import Channel
from .meter import IMPORTING
from .protocol import Born, EndCase, ForkCase, Import
from .system import SYSTEM
from .witnesses import WITNESSES
from .workloads import suite

GUARD = "_torchrl_asv_guard"


def serve(control: Channel) -> NoReturn:
    children.adopt_orphans()
    # One tracker for all cases outlives each of them, and frees the semaphores of a killed one.
    resource_tracker.ensure_running()
    tracker: Any = resource_tracker._resource_tracker
    try:
        control.post(Born(os.getpid()))
        first = control.expect(Import)
        os.chdir(first.folder)
        sys.modules[GUARD].bind()
        if SYSTEM.forks:
            _load(first.modules)
        control.answer(first, None)
        while True:
            start = control.expect(ForkCase)
            child, theirs = children.start(control, "case", serve_case, {})
            theirs.close()
            control.answer(start, Born(child))
            end = control.expect(EndCase)
            control.answer(end, _end_descendants(tracker._pid).get(child))
    except (EOFError, ConnectionError):
        pass  # The driver has finished or died.
    except BaseException:
        traceback.print_exc()
    finally:
        _end_descendants(tracker._pid)
        tracker._stop()
        os._exit(0)


def serve_case(channel: Channel) -> None:
    session.serve(channel, _load)


def _load(modules: Sequence[str]) -> None:
    if not SYSTEM.forks:  # or else the zygote has done this
        for name in (*(module.partition(".")[0] for module in modules), "tensordict"):
            with contextlib.suppress(Exception, SystemExit):
                importlib.import_module(name)
    WITNESSES.install()
    with IMPORTING.running():
        for name in modules:
            suite.load(name)
        if modules:  # a script makes its own imports
            importlib.import_module("torchrl")
    # Cases collect garbage, but need not walk (and so copy) the pages of everything imported.
    gc.freeze()
    gc.enable()


def _end_descendants(spared: int) -> dict[int, int]:
    """Kill every process below us but one, and return their exit codes."""
    codes = {}
    while doomed := [child.pid for child in psutil.Process().children() if child.pid != spared]:
        for pid in doomed:
            for kill in (os.killpg, os.kill):
                with contextlib.suppress(OSError):
                    kill(pid, signal.SIGKILL)
        for pid in doomed:
            codes[pid] = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return codes
