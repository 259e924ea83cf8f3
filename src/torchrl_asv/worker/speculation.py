"""Takes away a processor state that makes identical processes differ threefold."""

import contextlib
import ctypes
from pathlib import Path

PR_SET_SPECULATION_CTRL = 53
PR_SPEC_STORE_BYPASS = 0
PR_SPEC_DISABLE = 4
PROCESSORS = Path("/proc/cpuinfo")


def disable_store_bypass() -> None:
    """On AMD, this process and its children let no load pass an earlier store.

    The predictor that decides this otherwise sticks in one state or the other, by chance. A kernel
    that offers no such control refuses, and the verdict's rule for outliers is what remains.
    """
    with contextlib.suppress(OSError), PROCESSORS.open() as processors:
        if "AuthenticAMD" in next((line for line in processors if "vendor_id" in line), ""):
            arguments = map(ctypes.c_ulong, (PR_SPEC_STORE_BYPASS, PR_SPEC_DISABLE, 0, 0))
            ctypes.CDLL(None).prctl(PR_SET_SPECULATION_CTRL, *arguments)
