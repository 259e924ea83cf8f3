"""Memory in bytes that the allocators count, which repeat from process to process.

Resident memory would include the imports, and move with what the allocator keeps in reserve.
"""

import ctypes
import gc
import itertools
import sys
import tracemalloc
from collections.abc import Callable

import torch

from . import device

WINDOWS = 3
# Growth is rounded down to this, which is above what free lists and caches move by.
RESOLUTION = 1024
SMALLEST_OBJECT = 16
PROBE_BYTES = 2**20


def peak(call: Callable[[], object]) -> int:
    """The most that a call holds at once. On the CPU: its tensors, mapped ones too, and objects."""
    gc.collect()
    if device.NAME == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        device.finished(call())
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        tracemalloc.start()
        try:
            call()
            objects = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return objects + max(itertools.accumulate(changes, initial=0))


def growth(call: Callable[[], object], calls: int) -> int:
    """Bytes that each call leaves behind. A leak shows in every window; a cache that fills, not."""
    levels = [_held()]
    for _ in range(WINDOWS):
        for _ in range(calls):
            call()
        levels.append(_held())
    least = min(after - before for before, after in itertools.pairwise(levels))
    return max(0, least // calls // RESOLUTION * RESOLUTION)


class _MallocInfo(ctypes.Structure):
    _fields_ = [
        ("_before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("_between", ctypes.c_size_t * 2),
        ("in_heap", ctypes.c_size_t),
        ("_after", ctypes.c_size_t * 2),
    ]


def _held() -> int:
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if mallinfo is None:
        raise NotImplementedError("system absent: counting held memory needs glibc 2.33 or newer")
    mallinfo.restype = _MallocInfo
    gc.collect()
    info = mallinfo()
    probe = torch.empty(PROBE_BYTES, dtype=torch.uint8, device="cpu")
    with_probe = mallinfo()
    if with_probe.mapped + with_probe.in_heap - info.mapped - info.in_heap < probe.nbytes // 2:
        raise NotImplementedError("system absent: this torch hides its tensors from glibc's count")
    on_gpu = torch.cuda.memory_allocated() if device.NAME == "cuda" else 0
    return info.mapped + info.in_heap + SMALLEST_OBJECT * sys.getallocatedblocks() + on_gpu
