"""The fork server: imports one Build once, then forks a process for each case."""

import contextlib
import ctypes
import gc
import importlib
import os
import signal
import sys
import traceback
from multiprocessing import resource_tracker
from typing import Any, NoReturn

import psutil

from . import case
from .benchmarks import benchmarks_in
from .channel import Channel

PR_SET_CHILD_SUBREAPER = 36


def serve(descriptor: int) -> NoReturn:
    os.set_inheritable(descriptor, False)
    control = Channel(descriptor)
    if sys.platform == "linux":
        # Orphans then become our children, where we can find them, even from another session.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # One tracker for all cases outlives each of them, and frees the semaphores of a killed one.
    resource_tracker.ensure_running()
    tracker: Any = resource_tracker._resource_tracker
    try:
        benchmarks = _load(control)
        while True:
            control.take()
            child = _fork(control, benchmarks)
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


def _load(control: Channel) -> dict[str, list[Any] | str]:
    """Each module's benchmarks, or the error that its import gave."""
    request = control.take()
    loaded: dict[str, list[Any] | str] = {}
    gc.disable()  # collecting takes a sixth of the import's time, and frees little
    for name in request["modules"]:
        try:
            loaded[name] = list(benchmarks_in(importlib.import_module(name)))
        except (Exception, SystemExit):
            loaded[name] = traceback.format_exc()
    importlib.import_module("torchrl")
    # Cases collect garbage, but need not walk (and so copy) the pages of everything imported.
    gc.freeze()
    gc.enable()
    control.post()
    return loaded


def _fork(control: Channel, benchmarks: dict[str, list[Any] | str]) -> int:
    requests, output = control.take_descriptor(), control.take_descriptor()
    sys.stdout.flush()
    sys.stderr.flush()
    child = os.fork()
    if child == 0:
        try:
            os.setpgid(0, 0)
            control.close()
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.close(output)
            os.set_inheritable(requests, False)
            case.serve(Channel(requests), benchmarks)
        finally:
            os._exit(1)
    with contextlib.suppress(OSError):
        os.setpgid(child, child)  # whichever of us comes first
    os.close(requests)
    os.close(output)
    return child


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
