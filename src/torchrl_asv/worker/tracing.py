"""Records which functions run, in every thread and in child processes. Never while timing.

A spawned Python runs this file by its path, so it imports nothing of ours.
"""

import importlib
import os
import sys
import threading
from collections import Counter
from collections.abc import Iterable
from types import CodeType, FrameType
from typing import Any

# The folder that the records go to, then those of the packages of interest.
FOLDERS = "ASV_TRACE_FOLDERS"
SCRIPT = "ASV_TRACE_SCRIPT"
# This file is in the folder once the timed calls have begun.
BEGUN = "begun"
# The records: what `setup` and teardown run; what the calls, threads and workers run; and what
# threads and workers run during the calls, outside the changed statements.
SETUP, TIMED, ELSEWHERE = "setup", "timed", "elsewhere"
# The module and the variable of probes.py.
PROBES, PROBES_FILE = "_asv_probes", "ASV_PROBES"


def name_of(file: str, qualname: str, packages: Iterable[str]) -> str | None:
    """`PATH::QUALNAME`. What is defined within a function counts as that function."""
    for package in packages:
        if file.startswith(package + os.sep):
            path = os.path.basename(package) + file[len(package) :]
            return f"{path}::{qualname.partition('.<')[0]}"
    return None


class Tracer:
    """Writes each function at once, since a worker may be killed at any time."""

    def __init__(self, folder: str, *packages: str) -> None:
        self.packages = packages
        self.folder = folder
        self.timed = False
        # How often this thread has called each function from outside the changed statements.
        self.calls = Counter[str]()
        # By identity, which is quick. Keeping the code keeps that unique.
        self._names: dict[int, tuple[str | None, CodeType]] = {}
        self._set_up: set[int] = set()
        self._seen_beside: set[int] = set()
        self._seen_elsewhere: set[int] = set()
        self._written: set[tuple[str, str]] = set()
        self._probes: Any = sys.modules.get(PROBES)
        os.environ |= {FOLDERS: os.pathsep.join([folder, *packages]), SCRIPT: __file__}
        os.register_at_fork(after_in_child=self.work_for_calls)

    def start(self) -> None:
        threading.settrace(self._beside)
        sys.settrace(self._in_call if self.timed else self._in_setup)

    def work_for_calls(self) -> None:
        """As other threads and workers do, whenever they were started."""
        sys.settrace(self._beside)

    def in_changed_statement(self) -> bool:
        return bool(self._probes and self._probes.thread.depth)

    def _in_setup(self, frame: FrameType, *_: object) -> None:
        if id(frame.f_code) not in self._set_up:
            self._set_up.add(id(frame.f_code))
            if name := self._name(frame.f_code):
                self._write(SETUP, name)

    def _in_call(self, frame: FrameType, *_: object) -> None:
        if name := self._name(frame.f_code):
            self._write(TIMED, name)
            if not self.in_changed_statement():
                self.calls[name] += 1

    def _beside(self, frame: FrameType, *_: object) -> None:
        probes = self._probes
        elsewhere = probes is not None and probes.entries[0] and not probes.thread.depth
        seen = self._seen_elsewhere if elsewhere else self._seen_beside
        if id(frame.f_code) in seen:
            return
        seen.add(id(frame.f_code))
        if not (name := self._name(frame.f_code)):
            return
        if name.endswith("<module>"):  # a worker that `setup` starts is not timed yet
            self._write(TIMED if os.path.exists(os.path.join(self.folder, BEGUN)) else SETUP, name)
            return
        self._write(TIMED, name)
        if elsewhere:
            self._write(ELSEWHERE, name)

    def _name(self, code: CodeType) -> str | None:
        if not (known := self._names.get(id(code))):
            name = name_of(code.co_filename, code.co_qualname, self.packages)
            known = self._names[id(code)] = name, code
        return known[0]

    def _write(self, record: str, name: str) -> None:
        if (record, name) not in self._written:
            self._written.add((record, name))
            path = os.path.join(self.folder, record)
            file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(file, f"{name}\n".encode())
            os.close(file)


if __name__ == SCRIPT:
    if PROBES_FILE in os.environ:
        importlib.import_module(PROBES)
    _tracer = Tracer(*os.environ[FOLDERS].split(os.pathsep))
    _tracer.start()
    _tracer.work_for_calls()
