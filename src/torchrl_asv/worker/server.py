"""The fork server: imports one Build once, then forks a process for each case."""

import contextlib
import gc
import importlib
import os
import signal
import sys
import traceback
from multiprocessing import resource_tracker
from typing import Any, NoReturn

import psutil

from . import case, children
from .benchmarks import benchmarks_in
from .channel import Channel
from .meter import IMPORTING
from .system import SYSTEM
from .witnesses import WITNESSES

GUARD = "_torchrl_asv_guard"


def serve(control: Channel) -> NoReturn:
    children.adopt_orphans()
    # One tracker for all cases outlives each of them, and frees the semaphores of a killed one.
    resource_tracker.ensure_running()
    tracker: Any = resource_tracker._resource_tracker
    try:
        control.post(pid=os.getpid())
        request = control.take()
        os.chdir(request["folder"])
        sys.modules[GUARD].bind()
        benchmarks = _load(request["modules"]) if SYSTEM.forks else {}
        control.post()
        while True:
            control.take()
            child, theirs = children.start(control, "case", lambda c: case.serve(c, benchmarks), {})
            theirs.close()
            control.post(pid=child)
            control.take()
            control.post(status=_end_descendants(tracker._pid).get(child))
    except (EOFError, ConnectionError):
        pass  # The driver has finished or died.
    except BaseException:
        traceback.print_exc()
    finally:
        _end_descendants(tracker._pid)
        tracker._stop()
        os._exit(0)


def serve_alone(channel: Channel) -> None:
    """A case that was not forked makes its own imports."""
    case.serve(channel, {}, _load)


def _load(modules: list[str]) -> case.Modules:
    loaded: case.Modules = {}
    if not SYSTEM.forks:  # or else the zygote has done this
        for name in (*(module.partition(".")[0] for module in modules), "tensordict"):
            with contextlib.suppress(Exception, SystemExit):
                importlib.import_module(name)
    WITNESSES.install()
    with IMPORTING.running():
        for name in modules:
            try:
                loaded[name] = list(benchmarks_in(importlib.import_module(name)))
            except (Exception, SystemExit):
                loaded[name] = traceback.format_exc()
        if modules:  # a script makes its own imports
            importlib.import_module("torchrl")
    # Cases collect garbage, but need not walk (and so copy) the pages of everything imported.
    gc.freeze()
    gc.enable()
    return loaded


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
