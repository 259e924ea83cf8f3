"""One look at what a few calls allocate and leave behind. It comes after all timing."""

import collections
import ctypes
import functools
import gc
import platform
import resource
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import tensors
from .origins import PACKAGES
from .protocol import Costs, Measure
from .system import SYSTEM

CONTAINERS = {list, dict, set, collections.deque, collections.OrderedDict, collections.defaultdict}
CACHED = type(functools.cache(len))
CALLS_FOR_FAULTS = 3
SMALL_OBJECT_BYTES = 32
PROBE_BYTES = 2**20
PR_SET_THP_DISABLE = 41


class _MallocInfo(ctypes.Structure):
    _fields_ = [
        ("_before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("_between", ctypes.c_size_t * 2),
        ("in_heap", ctypes.c_size_t),
        ("_after", ctypes.c_size_t * 2),
    ]


def look(call: Callable[[], object], calls: int) -> Costs:
    """Figures for one call. Without glibc, only the growth of containers is known."""
    libc = _glibc()
    gc.collect()
    lengths_before = lengths()
    gc.disable()
    try:
        before, faults = held(), []
        for left in range(calls, 0, -1):
            if libc and left <= CALLS_FOR_FAULTS:
                faults.append(_page_faults(libc, call))
            else:
                call()
        with_garbage = held()
        gc.collect()
        after = held()
    finally:
        gc.enable()
    found = Costs()
    found.signs["growth"] = {
        name: items / calls for name, items in (lengths() - lengths_before).items()
    }
    if faults:
        found.values[Measure.PAGE_FAULTS] = statistics.median_low(faults)
    if before:
        found.values[Measure.GARBAGE] = max(0, with_garbage - after) // calls
        found.signs["kept"] = {"bytes": (after - before) / calls}
    return found


@functools.cache
def _glibc() -> Any:
    return ctypes.CDLL(None) if SYSTEM.linux and platform.libc_ver()[0] == "glibc" else None


def _page_faults(libc: Any, call: Callable[[], object]) -> int:
    """Those of a process whose allocator has just returned its free pages, as glibc often does."""
    libc.prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
    libc.malloc_trim(0)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    call()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def held() -> int:
    """The bytes in use, or 0 before glibc 2.33."""
    if not (mallinfo := getattr(_glibc(), "mallinfo2", None)):
        return 0
    mallinfo.restype = _MallocInfo

    def allocated() -> int:
        info = mallinfo()
        return info.mapped + info.in_heap

    in_use = allocated() + SMALL_OBJECT_BYTES * sys.getallocatedblocks()
    if _hides_tensors(allocated):
        in_use += tensors.bytes_among(gc.get_objects())
    return in_use


def _hides_tensors(allocated: Callable[[], int]) -> bool:
    """Whether torch has an allocator of its own, as on aarch64."""
    if not (torch := sys.modules.get("torch")):
        return False
    before = allocated()
    probe = torch.empty(PROBE_BYTES, dtype=torch.uint8, device="cpu")
    return allocated() - before < probe.nbytes // 2


def lengths(of_instances: bool = True) -> collections.Counter[str]:
    """Of containers and of functools' caches."""
    found = collections.Counter[str]()
    for owner, attributes in _namespaces(of_instances):
        for name, value in list(attributes.items()):
            if type(value) in CONTAINERS and value and not str(name).startswith("__"):
                found[f"{owner}.{name}"] += len(value)
            elif type(value) is CACHED:
                found[f"the cache of {value.__qualname__}"] = value.cache_info().currsize
    return found


def _namespaces(of_instances: bool) -> Iterator[tuple[str, Any]]:
    """Those of both packages' modules and classes, and of the TorchRL objects of this case."""
    classes = set()
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in PACKAGES and module:
            yield name, vars(module)
            for value in list(vars(module).values()):
                if issubclass(type(value), type) and vars(value).get("__module__") == name:
                    yield value.__qualname__, vars(value)
                    if name.startswith("torchrl"):
                        classes.add(id(value))
    for instance in gc.get_objects() if of_instances else ():
        if id(type(instance)) in classes and type(instance).__dictoffset__:
            yield type(instance).__qualname__, object.__getattribute__(instance, "__dict__")
