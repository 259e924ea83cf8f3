"""Notes what TorchRL asks of its process: imports, full collections and torch's threads.

Timing hides their cost, since it imports once, freezes the heap and keeps to one thread.
"""

import gc
import os
import sys
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any

import psutil

from .origins import PACKAGES

OLDEST_GENERATION = 2


def function_of(frame: FrameType | None) -> str:
    """The dotted name of a frame of TorchRL or tensordict, and nothing for any other."""
    module = str(frame.f_globals.get("__name__")) if frame else ""
    if not frame or module.partition(".")[0] not in PACKAGES:
        return ""
    return f"{module}.{frame.f_code.co_qualname}".removesuffix(".<module>")


def nearest_function(frame: FrameType | None) -> str:
    """That of the frame, or else of the nearest of its callers that has one."""
    while frame and not function_of(frame):
        frame = frame.f_back
    return function_of(frame)


class ThreadCount(int):
    """Our count of threads. It remembers a user's, for code that saves and restores it."""

    for_users: int

    def __reduce__(self) -> Any:
        return int, (int(self),)


class Witnesses:
    def __init__(self) -> None:
        # Each by the function that asked.
        self.imports = Counter[str]()
        self.collections = Counter[str]()
        self.thread_setters = Counter[str]()
        # What a user's process would have by now, and whether TorchRL is told that.
        self.threads = 0
        self.tell_threads = False
        self._replaced: list[tuple[Any, str, Any]] = []

    def install(self) -> None:
        """After torch is imported, and before TorchRL is."""
        self.threads = max(2, psutil.cpu_count(logical=False) or os.cpu_count() or 1)
        sys.meta_path.insert(0, self)
        self._replace(gc, "collect", self._counting_collections(gc.collect))
        if torch := sys.modules.get("torch"):
            self._replace(torch, "get_num_threads", self._thread_getter(torch.get_num_threads))
            self._replace(torch, "set_num_threads", self._thread_setter(torch.set_num_threads))

    def restore_functions(self) -> None:
        """For code that is compiled, since dynamo knows torch's own functions only."""
        for module, name, original in self._replaced:
            setattr(module, name, original)

    def find_spec(self, *_: object, **__: object) -> None:
        """As a finder of modules, it only counts."""
        if importer := nearest_function(sys._getframe(1)):
            self.imports[importer] += 1

    def _replace(self, module: Any, name: str, function: Callable[..., Any]) -> None:
        # So that it can be pickled by name, as for a pool's initializer.
        function.__module__ = module.__name__
        function.__qualname__ = name
        self._replaced.append((module, name, getattr(module, name)))
        setattr(module, name, function)

    def _counting_collections(self, original: Callable[[int], int]) -> Callable[..., int]:
        def collect(generation: int = OLDEST_GENERATION) -> int:
            if generation == OLDEST_GENERATION and (caller := function_of(sys._getframe().f_back)):
                self.collections[caller] += 1
            return original(generation)

        return collect

    def _thread_getter(self, original: Callable[[], int]) -> Callable[[], int]:
        def get_num_threads() -> int:
            if not function_of(sys._getframe().f_back):
                return original()
            count = ThreadCount(self.threads if self.tell_threads else original())
            count.for_users = self.threads
            return count

        return get_num_threads

    def _thread_setter(self, original: Callable[[int], None]) -> Callable[[int], None]:
        def set_num_threads(count: int) -> None:
            original(count)
            if caller := function_of(sys._getframe().f_back):
                self.threads = getattr(count, "for_users", int(count))
                self.thread_setters[caller] += 1

        return set_num_threads


# One for the process, which its cases inherit from their server.
WITNESSES = Witnesses()
