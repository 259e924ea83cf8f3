"""Counts and profiles, which never run inside a timed sample."""

import cProfile
import gc
import hashlib
import itertools
import os
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from types import CodeType, FrameType
from typing import Any

from . import modes
from .origins import package_folders
from .protocol import Counted, Summary
from .tracing import name_of

# How far up its callers a library function's time is carried, in search of a function of ours.
# Nested imports take several steps each.
HOPS = 60
NEGLIGIBLE_SHARE = 1e-6


def enable(profile: cProfile.Profile) -> None:
    """For this thread alone. From Python 3.12 on, cProfile would mix in the calls of all others."""
    ours, current = threading.get_ident(), threading.get_ident
    profile.enable()  # no Python function is called from here on, or it would count
    if monitoring := getattr(sys, "monitoring", None):
        for name in ("PY_START", "PY_RESUME", "PY_THROW", "PY_RETURN", "PY_YIELD", "PY_UNWIND"):
            event = monitoring.PROFILER_ID, getattr(monitoring.events, name)
            if theirs := monitoring.register_callback(*event, None):
                monitoring.register_callback(
                    *event, lambda *a, record=theirs: record(*a) if current() == ours else None
                )


def tensor_operations(
    call: Callable[[], object], with_shapes: bool = False, skipped: Callable[[], object] = bool
) -> dict[str, int] | None:
    """Those of one call, but for the times at which `skipped` says yes."""
    if "torch" not in sys.modules:
        return None
    counts: Counter[str] = Counter()

    def count(op: Any, args: Sequence[Any], _: object) -> None:
        if not skipped():
            shapes = [tuple(a.shape) for a in args if with_shapes and _has_shape(a)]
            counts[f"{op}{shapes or ''}"] += 1

    try:
        with modes.before_operations(count):
            call()
    except RuntimeError:  # memory-mapped tensors cannot be made under a dispatch mode
        return None
    return counts


def function_calls(
    call: Callable[[], object], calls: int, skipped: Callable[[], object]
) -> dict[str, int]:
    """Those of the measured packages, by a name that stays when a function moves."""
    counts, codes = Counter[int](), {}

    def on_call(frame: FrameType, *_: object) -> None:
        if not skipped():
            counts[id(frame.f_code)] += 1
            codes[id(frame.f_code)] = frame.f_code

    gc.disable()  # what a collection runs differs by chance
    sys.settrace(on_call)
    try:
        sampled(call, calls)
    finally:
        sys.settrace(None)
        gc.enable()
    found, folders = Counter[str](), tuple(package_folders())
    for key, code in codes.items():
        if code.co_filename.startswith(folders):
            found[code.co_qualname] += counts[key]
    return dict(found)


def _has_shape(value: Any) -> bool:
    return isinstance(value, sys.modules["torch"].Tensor) and not value.is_nested


def sampled(call: Callable[[], object], calls: int) -> None:
    """The driver counts the stack samples that hold this function, and no others."""
    for _ in itertools.repeat(None, calls):
        call()


def summarize(profile: cProfile.Profile, calls: int) -> Summary:
    """It holds the functions of the measured packages."""
    packages = [folder + os.sep for folder in package_folders()]
    entries: list[Any] = [e for e in profile.getstats() if isinstance(e.code, CodeType)]
    # By identity: code objects of two files compare equal when their text is.
    files = {
        id(entry.code): os.path.relpath(entry.code.co_filename, os.path.dirname(package[:-1]))
        for entry in entries
        for package in packages
        if entry.code.co_filename.startswith(package)
    }
    seconds = _own_seconds(entries, files)
    functions: dict[str, Counted] = {}
    for entry in sorted(entries, key=lambda entry: entry.code.co_firstlineno):
        if file := files.get(id(entry.code)):
            name = entry.code.co_qualname
            callees = [callee for callee in entry.calls or [] if id(callee.code) in files]
            others = (callee for callee in callees if callee.code is not entry.code)
            main = max(others, key=lambda callee: callee.totaltime, default=None)
            first = Counted(name, file, entry.code.co_firstlineno)
            first.callee = main.code.co_qualname if main else None
            row = functions.setdefault(f"{file}:{name}", first)
            row.code += _fingerprint(entry.code)
            row.callees += [f"{files[id(c.code)]}:{c.code.co_qualname}" for c in callees]
            row.calls += entry.callcount / calls
            row.seconds += seconds[id(entry.code)] / calls
    python_calls = sum(entry.callcount for entry in entries) / calls
    return Summary(functions, calls, python_calls, sum(e.inlinetime for e in entries) / calls)


def shares(profile: cProfile.Profile, packages: Iterable[str]) -> dict[str, int]:
    """The whole percentage of the time that was spent in each function and below it."""
    entries: list[Any] = [e for e in profile.getstats() if isinstance(e.code, CodeType)]
    total = sum(entry.inlinetime for entry in entries) or 1
    found = dict[str, int]()
    for entry in entries:
        if name := name_of(entry.code.co_filename, entry.code.co_qualname, packages):
            found[name] = max(found.get(name, 0), min(100, int(100 * entry.totaltime / total)))
    return found


def _own_seconds(entries: list[Any], ours: dict[int, str]) -> dict[int, float]:
    """Each function's own time, plus that of the other libraries' functions which it calls."""
    callers: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for entry in entries:
        for callee in entry.calls or []:
            callers[id(callee.code)].append((id(entry.code), callee.totaltime))
    settled: dict[int, float] = defaultdict(float)
    moving = {id(entry.code): entry.inlinetime for entry in entries}
    least = NEGLIGIBLE_SHARE * sum(moving.values())
    for _ in range(HOPS):
        passed: dict[int, float] = defaultdict(float)
        for code, seconds in moving.items():
            if code in ours:
                settled[code] += seconds
            elif seconds < least:
                continue
            elif total := sum(weight for _, weight in callers[code]):
                for caller, weight in callers[code]:
                    passed[caller] += seconds * weight / total
        moving = passed
    return settled


def _fingerprint(code: CodeType) -> str:
    """The same for a function that has only moved, or gained a comment."""
    constants = [
        sorted(map(repr, constant)) if isinstance(constant, frozenset) else repr(constant)
        for constant in code.co_consts
        if not isinstance(constant, CodeType)
    ]
    return hashlib.sha256(repr([code.co_code, code.co_names, constants]).encode()).hexdigest()[:8]
