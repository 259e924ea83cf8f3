"""Counts what a process holds open: descriptors, threads, child processes and shared memory."""

import contextlib
import multiprocessing
import os
import sys
import threading
from collections import Counter
from multiprocessing import resource_tracker
from typing import Any

import psutil

from .origins import package_folders
from .system import SYSTEM

DESCRIPTORS, THREADS, PROCESSES, SHARED = "descriptors", "threads", "processes", "shared memory"
# Python's audit events that make one of each. A pipe has none, nor has a thread in every Python.
MAKERS = {
    "open": DESCRIPTORS,
    "socket.__new__": DESCRIPTORS,
    "os.fork": PROCESSES,
    "subprocess.Popen": PROCESSES,
}


class Handles:
    def __init__(self, with_lines: bool) -> None:
        """Noting the lines that make them slows every call."""
        # A named block of shared memory outlives its descriptor.
        self._segments: set[str] = set()
        # The last line of TorchRL's that has opened each file, or has made one of each kind.
        self._lines: dict[str, str] = {}
        self._folders = package_folders()
        self._follow_segments()
        if with_lines:
            sys.addaudithook(self._on_event)
            self._follow_threads()

    def count(self) -> Counter[str]:
        """By kind, and by line where that is known."""
        multiprocessing.active_children()  # which reaps those that have ended
        children = psutil.Process().children(recursive=True)
        found = Counter(self._named(DESCRIPTORS, target) for target in _open_files())
        found[self._named(THREADS)] = threading.active_count()
        found[self._named(PROCESSES)] = sum(map(_is_alive, children))
        found[SHARED] = len(self._segments)
        return found

    def _named(self, kind: str, file: str = "") -> str:
        is_file = file.startswith("/")
        line = self._lines.get(file.removesuffix(" (deleted)") if is_file else kind)
        return f"{kind}, made at {line}" if line else kind

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (kind := MAKERS.get(event)) and (line := self._nearest_line()):
            if event != "open":
                self._lines[kind] = line
            elif not isinstance(arguments[0], int):
                self._lines[os.path.realpath(os.fsdecode(arguments[0]))] = line

    def _nearest_line(self) -> str:
        frame: Any = sys._getframe()
        while frame := frame.f_back:
            for folder in self._folders:
                if (file := frame.f_code.co_filename).startswith(folder + os.sep):
                    return f"{os.path.basename(folder)}{file[len(folder) :]}:{frame.f_lineno}"
        return ""

    def _follow_threads(self) -> None:
        kind: Any = threading.Thread
        start = kind.start

        def starting(thread: threading.Thread) -> None:
            if line := self._nearest_line():
                self._lines[THREADS] = line
            start(thread)

        kind.start = starting

    def _follow_segments(self) -> None:
        tracker: Any = resource_tracker
        register, unregister = tracker.register, tracker.unregister

        def registering(name: str, kind: str) -> None:
            if kind == "shared_memory":
                self._segments.add(name)
            register(name, kind)

        def unregistering(name: str, kind: str) -> None:
            self._segments.discard(name)
            unregister(name, kind)

        tracker.register, tracker.unregister = registering, unregistering


def _open_files() -> list[str]:
    if not SYSTEM.linux:
        return [""] * psutil.Process().num_fds()
    targets = []
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # that of the listing itself is closed
            targets.append(os.readlink(f"/proc/self/fd/{name}"))
    return targets


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False
