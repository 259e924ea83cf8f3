"""Finds the operations at which the host would wait, if their tensors were on a device."""

import contextlib
import linecache
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import modes, probes
from .protocol import Wait

# Methods that bring values to the host. On a CPU, some of them dispatch no operation.
READS = {
    **{name: f".{name}()" for name in ("item", "cpu", "tolist", "numpy")},
    **{f"__{name}__": f"{name}(tensor)" for name in ("bool", "int", "float", "format")},
    "__index__": "use of a tensor as an integer",
    "__array__": "conversion to numpy",
    "__repr__": "text of a tensor",
}
INDEXING = ("__getitem__", "__setitem__")


def waits_of(call: Callable[[], object]) -> list[Wait] | None:
    """Those of its main thread; or None if it cannot be watched."""
    if "torch" not in sys.modules:
        return None
    watch = _Watch()
    try:
        with (
            watch.statements(),
            modes.in_place_of_functions(watch.run),
            modes.before_operations(watch.observe),
        ):
            call()
    except Exception:  # not all code runs under torch's modes
        return None
    return [Wait(*place, times) for place, times in watch.counts.items()]


class _Watch:
    def __init__(self) -> None:
        self.counts = Counter[tuple[int, str]]()
        # The changed statements that it is in, the innermost last.
        self._within: dict[object, int] = {}
        # Whether the current torch function has dispatched an operation that waits.
        self._has_waited = False
        # What the last torch function has brought to the host.
        self._fetched: object = None

    @contextlib.contextmanager
    def statements(self) -> Iterator[None]:
        """At other times, the probes are spared this."""
        names, within = vars(sys.modules[probes.MODULE]), self._within

        class Followed(probes.Timed):
            def __enter__(self) -> "Followed":
                within[self] = self._probe
                return self

            def __exit__(self, *_: object) -> None:
                within.pop(self, None)

        usual, names["Timed"] = names["Timed"], Followed
        try:
            yield
        finally:
            names["Timed"] = usual

    def observe(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._has_waited |= _waits(op, args, kwargs)

    def run(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        self._has_waited = False
        result = function(*args, **kwargs)
        name = getattr(function, "__name__", "")
        if name == "to" and _names_cpu([*args, *kwargs.values()]):
            name = "cpu"
        if name in READS:
            if args[0] is not self._fetched:
                self._count(READS[name])
        elif self._has_waited and name in INDEXING:
            self._count("boolean mask" if _has_mask(args[1]) else READS["__index__"])
        elif self._has_waited and not _checks_on_cpu_only(name, args, kwargs):
            self._count(f"{name}()")
        self._fetched = result if name == "cpu" else None
        return result

    def _count(self, operation: str) -> None:
        self.counts[next(reversed(self._within.values()), probes.WHOLE), operation] += 1


def _waits(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether the host needs a value from it, if only for the shape of its result."""
    name, tags = op.__name__.partition(".")[0], sys.modules["torch"].Tag
    if name == "index":
        return _has_mask(args[1])
    if name in ("index_put", "index_put_"):  # one value under one mask is only filled in
        return _has_mask(args[1]) and (args[2].numel() > 1 or len(args[1]) > 1)
    unknown_shape = tags.dynamic_output_shape in op.tags and kwargs.get("output_size") is None
    return unknown_shape or tags.data_dependent_output in op.tags


def _has_mask(index: object) -> bool:
    parts = index if isinstance(index, tuple | list) else [index]
    return any(getattr(part, "dtype", None) is sys.modules["torch"].bool for part in parts)


def _checks_on_cpu_only(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    return name == "one_hot" and [*args[1:], kwargs.get("num_classes", -1)][0] != -1


def _names_cpu(arguments: Sequence[Any]) -> bool:
    """Whether the caller's line spells it out. A variable may hold another device elsewhere."""
    kinds = (str, sys.modules["torch"].device)
    if not any(isinstance(each, kinds) and str(each) == "cpu" for each in arguments):
        return False
    caller = sys._getframe(3)  # above `run` and the mode
    line = linecache.getline(caller.f_code.co_filename, caller.f_lineno).replace('"', "'")
    return any(f"to({word}'cpu'" in line for word in ("", "device=", "torch.device("))
