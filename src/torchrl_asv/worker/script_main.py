"""Runs a user's script as `__main__` of a fresh Python, and notes its times in a file."""

import atexit
import cProfile
import dataclasses
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from . import devices, profiling
from .channel import decode, encode
from .meter import peak_bytes
from .origins import PACKAGES
from .protocol import Summary
from .witnesses import nearest_function


@dataclasses.dataclass
class Notes:
    # On the clock that all processes share: its first line, its last, and Python's exit.
    started: float = 0
    ended: float = 0
    exited: float = 0
    error: str = ""
    peak_bytes: int = 0
    # What does not count: the CPU time before its first line, and all of the imports.
    untimed_seconds: float = 0
    untimed_cpu: float = 0
    untimed_bytes: int = 0
    torch_seconds: float = 0
    # On a GPU: the most memory that it held there.
    device_bytes: int | None = None
    profile: Summary | None = None

    @classmethod
    def read(cls, path: Path) -> "Notes":
        return cls(**cast(dict[str, Any], decode(path.read_bytes()))) if path.exists() else cls()


class Runner:
    """It is also a finder of modules, to leave out the imports of torch, tensordict and TorchRL.

    They happen where the script has them, since it may set their variables first.
    """

    def __init__(self, notes_file: str, profile_file: str) -> None:
        self._notes = Notes()
        self._notes_file = Path(notes_file)
        self._profile_file = profile_file
        self._profiler = cProfile.Profile(builtins=False)
        self._pid = os.getpid()
        self._importing = False

    def run(self, arguments: list[str]) -> None:
        script = os.path.abspath(arguments[0])
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__file__ = script
        sys.argv = arguments
        sys.path.insert(0, os.path.dirname(script))
        sys.meta_path.insert(0, self)
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # as on a terminal
        atexit.register(self._at_exit)
        try:
            code = compile(Path(script).read_bytes(), script, "exec", dont_inherit=True)
            self._notes.untimed_cpu = time.process_time()
            self._notes.untimed_bytes = peak_bytes(self._pid)
            self._notes.started = time.perf_counter()
            self._save()
            self._profile()
            exec(code, vars(main))
        except Exception as error:
            self._notes.error = _first_line(error)
            raise
        except SystemExit as ending:
            # Hydra prints an error itself, and then exits with a bare status.
            if ending.code and isinstance(ending.code, int) and ending.__context__:
                self._notes.error = _first_line(ending.__context__)
            raise
        finally:
            self._profiler.disable()
            self._notes.ended = time.perf_counter()
            self._save()

    def find_spec(self, name: str, *others: Any) -> ModuleSpec | None:
        if name.partition(".")[0] not in ("torch", *PACKAGES):
            return None
        finders = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, *others) for finder in finders)), None)
        if spec and isinstance(spec.loader, SourceFileLoader) and self._is_untimed(name):
            untimed = functools.partial(self._import, spec.loader.exec_module)
            vars(spec.loader)["exec_module"] = untimed
        return spec

    def _is_untimed(self, name: str) -> bool:
        """What a function of TorchRL imports while it works is part of that work."""
        if threading.current_thread() is not threading.main_thread():
            return False
        return name == "torch" or not (self._importing or nearest_function(sys._getframe()))

    def _import(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        notes, nested = self._notes, self._importing
        self._importing = True
        self._profiler.disable()
        started, cpu, level = time.perf_counter(), time.process_time(), peak_bytes(self._pid)
        try:
            execute(module)
        finally:
            self._importing = nested
            if module.__name__.partition(".")[0] == "torch":
                notes.torch_seconds += time.perf_counter() - started
            if not nested:
                notes.untimed_bytes += peak_bytes(self._pid) - level
                notes.untimed_cpu += time.process_time() - cpu
                notes.untimed_seconds += time.perf_counter() - started
                self._save()
                self._profile()

    def _profile(self) -> None:
        if self._profile_file:
            profiling.enable(self._profiler)

    def _at_exit(self) -> None:
        """After Python has waited for the script's threads and processes."""
        if os.getpid() != self._pid:
            return
        devices.synchronize(gpus := devices.in_use())
        self._notes.exited = time.perf_counter()
        if gpus and os.environ.get("TORCHRL_ASV_DEVICE") == "cuda":
            self._notes.device_bytes = sum(map(devices.cuda().max_memory_allocated, gpus))
        self._notes.peak_bytes = peak_bytes(self._pid)
        if self._profile_file:
            self._profiler.dump_stats(self._profile_file)
            self._notes.profile = profiling.summarize(self._profiler, 1)
        self._save()

    def _save(self) -> None:
        """At each step, since a script may end in `os._exit`."""
        if os.getpid() == self._pid:
            draft = self._notes_file.with_suffix(".new")
            draft.write_bytes(encode(vars(self._notes)))
            draft.replace(self._notes_file)


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0]
