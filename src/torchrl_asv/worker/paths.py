"""The way that a call takes through some functions. It never runs inside a timed sample."""

import functools
import linecache
import sys
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from types import CodeType, FrameType
from typing import Any

from .tracing import name_of


def follow(
    call: Callable[[], object], calls: int, functions: Collection[str], packages: Sequence[str]
) -> dict[str, float]:
    """How often a call runs each expression of the functions.

    An expression goes by its function, its line's text and its columns, which an edit of another
    line leaves as they are.
    """
    # By identity, since code objects of two files compare equal when their text is.
    codes: dict[int, CodeType] = {}
    steps = Counter[tuple[int, int]]()

    @functools.cache
    def is_followed(file: str, qualname: str) -> bool:
        return name_of(file, qualname, packages) in functions

    def on_step(frame: FrameType, event: str, _: object) -> Any:
        if event == "opcode":
            steps[id(frame.f_code), frame.f_lasti] += 1
        return on_step

    def on_call(frame: FrameType, *_: object) -> Any:
        if not is_followed(frame.f_code.co_filename, frame.f_code.co_qualname):
            return None
        codes[id(frame.f_code)] = frame.f_code
        frame.f_trace = on_step
        frame.f_trace_opcodes = True
        return on_step

    sys._getframe().f_trace_opcodes = True  # or Python 3.12 sends no such event at all
    sys.settrace(on_call)
    try:
        for _ in range(calls):
            call()
    finally:
        sys.settrace(None)
    positions = {key: list(code.co_positions()) for key, code in codes.items()}
    found = Counter[str]()
    for (key, offset), times in steps.items():
        line, _, start, end = positions[key][offset // 2]
        text = linecache.getline(codes[key].co_filename, line or 0).strip()
        found[f"{codes[key].co_qualname}: {text} ({start} to {end})"] += times
    return {expression: times / calls for expression, times in found.items()}
