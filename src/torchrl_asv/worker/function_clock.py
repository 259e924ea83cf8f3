"""Takes the time that is spent in some functions, however their callers came by them."""

import functools
import gc
import importlib
import inspect
import os
import resource
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Generator
from time import perf_counter, thread_time
from types import CodeType, FunctionType
from typing import Any

from .origins import package_folders
from .tracing import name_of

# It is given the function's name and its call, and makes that call.
Around = Callable[[str, Callable[[], Any]], Any]
# Its code takes the place of a function's, so it has as many free variables.
DETOUR = """
def outer({free}):
    def detour(*args, **kwargs):
        {nonlocals}
        return "target".__call__(*args, **kwargs)
    return detour
"""


class _Thread(threading.local):
    within = False


class FunctionClock:
    """Only an outermost call counts, so work that moves between these functions is no change."""

    def __init__(self, functions: Collection[str]) -> None:
        """Each is `PATH::QUALNAME`. One that has moved is found by its name."""
        self.seconds = defaultdict[str, float](float)
        self.calls = Counter[str]()
        self.around: Around = lambda _, call: call()
        self._thread = _Thread()
        # Why the module of a function cannot be imported.
        self.unimportable = {name: error for name in functions if (error := _imported(name))}
        self.found = _definitions(functions)
        for name, definitions in self.found.items():
            for function in definitions:
                self._divert(name, function)

    @property
    def is_within(self) -> bool:
        return self._thread.within

    def clear(self) -> None:
        self.seconds.clear()
        self.calls.clear()

    def _divert(self, name: str, function: FunctionType) -> None:
        original = _copy(function)
        is_generator = inspect.isgeneratorfunction(original)

        def target(*args: Any, **kwargs: Any) -> Any:
            self.calls[name] += not self._thread.within
            call = functools.partial(original, *args, **kwargs)
            return self._steps(name, call()) if is_generator else self._timed(name, call)

        function.__code__ = _detour(original.__code__, target)
        vars(function).setdefault("__wrapped__", original)  # for its signature and its source

    def _timed(self, name: str, call: Callable[[], Any]) -> Any:
        if self._thread.within:
            return call()
        self._thread.within = True
        sleeps, cpu, started = _sleeps(), thread_time(), perf_counter()
        try:
            return self.around(name, call)
        finally:
            seconds, cpu = perf_counter() - started, thread_time() - cpu
            # If it never slept, other programs had the core for all the rest.
            self.seconds[name] += min(seconds, cpu) if _sleeps() == sleeps else seconds
            self._thread.within = False

    def _steps(self, name: str, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """The generator, without the time that its consumer takes."""
        resume = functools.partial(steps.send, None)
        while True:
            try:
                item = self._timed(name, resume)
            except StopIteration as end:
                return end.value
            try:
                resume = functools.partial(steps.send, (yield item))
            except BaseException as error:
                resume = functools.partial(steps.throw, error)


def _sleeps() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def _imported(function: str) -> Exception | None:
    module = function.partition("::")[0].removesuffix(".py").removesuffix("/__init__")
    try:
        importlib.import_module(module.replace("/", "."))
    except Exception as error:
        return error
    return None


def _definitions(functions: Collection[str]) -> dict[str, list[FunctionType]]:
    """Behind decorators and in properties too. A coroutine's time is not its call's."""
    by_qualname = defaultdict[str, list[FunctionType]](list)
    wanted, folders = {name.partition("::")[2] for name in functions}, package_folders()
    gc.unfreeze()  # or it would not list what the server has imported
    for each in gc.get_objects():
        if type(each) is FunctionType and each.__code__.co_qualname in wanted:
            code = each.__code__
            is_async = code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR)
            if code.co_filename.startswith(tuple(f + os.sep for f in folders)) and not is_async:
                by_qualname[code.co_qualname].append(each)
    gc.freeze()
    found = {}
    for name in functions:
        alike = by_qualname[name.partition("::")[2]]
        places = [name_of(f.__code__.co_filename, f.__code__.co_qualname, folders) for f in alike]
        here = [function for function, place in zip(alike, places, strict=True) if place == name]
        if definitions := here or (alike if len(set(places)) == 1 else []):
            found[name] = definitions
    return found


def _copy(function: FunctionType) -> FunctionType:
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__annotations__ = function.__annotations__
    return copy


def _detour(code: CodeType, target: Callable[..., Any]) -> CodeType:
    free = ", ".join(f"free{number}" for number in range(len(code.co_freevars)))
    names: dict[str, Any] = {}
    exec(DETOUR.format(free=free, nonlocals=f"nonlocal {free}" if free else ""), names)
    detour: CodeType = names["outer"](*code.co_freevars).__code__
    return detour.replace(co_consts=(*(target if c == "target" else c for c in detour.co_consts),))
