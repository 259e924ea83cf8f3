"""Records which functions run, in every thread and in child processes. Never while timing.

A spawned Python runs this file by its path, so it imports nothing of ours.
"""

import os
import sys
import threading
from collections.abc import Iterable
from types import CodeType, FrameType

# The folder that the records go to, then those of the packages of interest.
FOLDERS = "ASV_TRACE_FOLDERS"
SCRIPT = "ASV_TRACE_SCRIPT"
# This file is in the folder once the timed calls have begun.
BEGUN = "begun"
# The records: what `setup` runs, and what the calls, teardown, threads and workers run.
SETUP, TIMED = "setup", "timed"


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
        # By identity, which is quick. Keeping the code keeps that unique.
        self._seen: dict[int, CodeType] = {}
        os.environ |= {FOLDERS: os.pathsep.join([folder, *packages]), SCRIPT: __file__}
        os.register_at_fork(after_in_child=self.begin_timed)

    def start(self) -> None:
        """`self.timed` holds for this thread. Other threads work for the timed calls too."""
        threading.settrace(self._in_thread)
        sys.settrace(self._on_call)

    def begin_timed(self) -> None:
        self.timed = True
        self._seen.clear()
        sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, *_: object) -> None:
        if id(frame.f_code) not in self._seen:
            self._record(frame.f_code, id(frame.f_code), self.timed)

    def _in_thread(self, frame: FrameType, *_: object) -> None:
        if -id(frame.f_code) not in self._seen:
            self._record(frame.f_code, -id(frame.f_code), True)

    def _record(self, code: CodeType, key: int, timed: bool) -> None:
        self._seen[key] = code
        if name := name_of(code.co_filename, code.co_qualname, self.packages):
            if name.endswith("<module>"):  # a worker that `setup` starts is not timed yet
                timed = os.path.exists(os.path.join(self.folder, BEGUN))
            path = os.path.join(self.folder, TIMED if timed else SETUP)
            file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(file, f"{name}\n".encode())
            os.close(file)


if __name__ == SCRIPT:
    _tracer = Tracer(*os.environ[FOLDERS].split(os.pathsep))
    _tracer.start()
    _tracer.begin_timed()
