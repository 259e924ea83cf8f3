"""What one call of a case gives, in a form that two processes can compare."""

import contextlib
import dis
import inspect
import math
import numbers
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

from .origins import origins
from .protocol import Digest

RETURNED = "the result"
# Of so many of its calls into TorchRL, so many values each; and of each value, so many sums.
MOST_CALLS, MOST_VALUES, SUMS = 4, 64, 64
MOST_DEPTH, MOST_ROWS = 6, 1024
# Relative to a sum of magnitudes, by the bytes of a floating-point number. Integers are exact.
TOLERANCES = {8: 1e-6, 4: 1e-3, 2: 5e-2}
# What stands for nan, inf and -inf.
NOT_FINITE = 7e7, 8e8, -9e9
# A field may become a property, and a class may gain a finalizer. Neither counts as a call.
ATTRIBUTE_STEPS = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR")
UNASKED = ("__getattr__", "__getattribute__", "__del__")


def digests(call: Callable[[], object]) -> dict[str, Digest]:
    """Of what it returns, and of what its outermost calls of TorchRL return or write."""
    watcher = _Watcher()
    sys.settrace(watcher.on_call)
    try:
        returned = call()
    finally:
        sys.settrace(None)
    return _digested(RETURNED, returned) | watcher.found


class _Watcher:
    def __init__(self) -> None:
        self._torchrl, self._tensordict = (
            os.path.dirname(origin or os.devnull) + os.sep for origin in origins().values()
        )
        self.found: dict[str, Digest] = {}
        self._calls = 0
        # The arguments of the running outermost call, and whether it has reached TorchRL. One of
        # tensordict's decorators may be outermost.
        self._arguments: dict[str, Any] | None = None
        self._is_torchrls = False

    def on_call(self, frame: FrameType, *_: object) -> Any:
        file = frame.f_code.co_filename
        if self._arguments is not None:
            self._is_torchrls = self._is_torchrls or file.startswith(self._torchrl)
            return None
        if self._calls >= MOST_CALLS or not file.startswith((self._torchrl, self._tensordict)):
            return None
        self._arguments, self._is_torchrls = _arguments_of(frame), file.startswith(self._torchrl)
        frame.f_trace_lines = False
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, value: object) -> Any:
        if event == "return" and self._arguments is not None:
            if self._is_torchrls and _is_a_call(frame):
                self._calls += 1
                name = f"call {self._calls}"
                self.found |= _digested(f"the result of {name}", value)
                for label, argument in self._arguments.items():
                    self.found |= _digested(f"argument {label} after {name}", argument)
            self._arguments = None
        return self._on_event


def _is_a_call(frame: FrameType) -> bool:
    caller: Any = frame.f_back
    steps = caller.f_code.co_code[: caller.f_lasti + 1 : 2].rstrip(b"\0")  # without its caches
    return dis.opname[steps[-1]] not in ATTRIBUTE_STEPS and frame.f_code.co_name not in UNASKED


def _arguments_of(frame: FrameType) -> dict[str, Any]:
    """Those that a call can write in. They go by name, since a signature may gain another."""
    names, packed, by_name, values = inspect.getargvalues(frame)
    found = {name: values.get(name) for name in names}
    if type(more := values.get(packed or "")) is tuple:
        found |= {str(place): each for place, each in enumerate(more, len(names) + 1)}
    if type(more := values.get(by_name or "")) is dict:
        found |= more
    return {name: each for name, each in found.items() if not _is_constant(each)}


def _is_constant(value: object) -> bool:
    """Such as a default, which may change while the results stay."""
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, numbers.Real | str)


def _digested(name: str, value: object) -> dict[str, Digest]:
    found: dict[str, Digest] = {}
    with contextlib.suppress(Exception):  # a value that cannot be read is not compared
        for path, leaf in _leaves(value, ()):
            key = f"{'.'.join(path)} in {name}" if path else name
            if len(found) == MOST_VALUES:
                break
            if digest := _digest(leaf):
                found[key] = digest
    return found


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    kinds = {kind.__name__ for kind in type(value).__mro__}
    if len(path) > MOST_DEPTH or kinds & {"NonTensorData", "NonTensorStack", "NonTensorDataBase"}:
        return
    if kinds & {"Tensor", "ndarray"} or isinstance(value, numbers.Real):
        yield path, value
    elif "TensorDictBase" in kinds or isinstance(value, Mapping):
        for key in sorted(value.keys(), key=str):
            yield from _leaves(value.get(key), (*path, str(key)))
    elif isinstance(value, list | tuple):
        for place, item in enumerate(value[:MOST_VALUES]):
            yield from _leaves(item, (*path, f"item {place}"))
    elif "ReplayBuffer" in kinds:
        yield from _leaves(value._storage, path)
    elif "Storage" in kinds and len(value):
        yield from _leaves(value.get(slice(0, min(len(value), MOST_ROWS))), path)


def _digest(value: Any) -> Digest | None:
    """Each sum is over a stretch, with weights, so that an order counts too."""
    if isinstance(value, numbers.Real):
        tolerance = 0 if isinstance(value, numbers.Integral) else TOLERANCES[4]
        number = float(value) if math.isfinite(value) else NOT_FINITE[0]
        return Digest([], [number], [abs(number)], tolerance)
    torch = sys.modules["torch"]
    with contextlib.suppress(RuntimeError, TypeError, ValueError):
        tensor = torch.as_tensor(value).detach()
        tolerance = TOLERANCES.get(tensor.element_size(), 0.1) if tensor.is_floating_point() else 0
        flat = tensor.to("cpu", torch.float64).flatten().nan_to_num(*NOT_FINITE)
        weights = 1 + torch.arange(len(flat), dtype=torch.float64) % 7
        parts = (flat * weights).chunk(SUMS) if len(flat) else []
        sums, sizes = ([float(of(part).sum()) for part in parts] for of in (torch.positive, abs))
        return Digest([*tensor.shape], sums, sizes, tolerance)
    return None
