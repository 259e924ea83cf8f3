"""Lets the driver's profiler read this process and its children, where Yama would forbid that.

A spawned Python runs this file by its path, so it imports nothing of ours.
"""

import ctypes
import os
import sys

PR_SET_PTRACER = 0x59616D61
DRIVER, SCRIPT = "ASV_PTRACER", "ASV_TRACE_SCRIPT"


def allow(driver: int) -> None:
    """That process and its descendants, and no other. A kernel without Yama refuses the call."""

    def declare() -> None:
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, *map(ctypes.c_ulong, (driver, 0, 0, 0)))

    if sys.platform == "linux":
        declare()
        os.register_at_fork(after_in_child=declare)
        os.environ |= {DRIVER: str(driver), SCRIPT: __file__}


if __name__ == SCRIPT:
    allow(int(os.environ[DRIVER]))
