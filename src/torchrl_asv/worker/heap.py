"""Gives both processes of a pair the same heap to start from."""

import ctypes
import os
import platform
import random

PAGE = 4096
ALIGNMENT = 16
HEADER = 8
# Large blocks first, then every size for which glibc keeps a list of its own.
SIZES = (2**16, 2**12, *range(1032, HEADER, -ALIGNMENT))
# Where another allocator is preloaded, its blocks may never pass the heap's end.
MOST_BYTES = 2**28


def seal() -> None:
    """Fill the holes that importing left, for good. They differ from process to process.

    The place in a page at which the free heap starts follows from the hash seed. So it is the same
    on both sides, and no one layout speaks for all pairs.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    for function in (libc.malloc, libc.sbrk):
        function.argtypes = [ctypes.c_size_t]
        function.restype = ctypes.c_size_t
    offset = random.Random(os.environ.get("PYTHONHASHSEED")).randrange(0, PAGE, ALIGNMENT)
    end, filled = libc.sbrk(0), 0
    for size in SIZES:
        while filled < MOST_BYTES and 0 < libc.malloc(size) < end:
            filled += size
    frontier = libc.malloc(PAGE - HEADER)
    libc.malloc(PAGE - HEADER + (offset - frontier) % PAGE)
