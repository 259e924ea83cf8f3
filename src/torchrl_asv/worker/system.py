"""What this system lets a measurement do. It is chosen once, in the driver and in each worker."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class System:
    # Whether there are affinity, /proc, prctl and glibc's allocator.
    linux: bool
    # Whether a process that has imported torch may fork.
    forks: bool

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> "System":
        linux = sys.platform == "linux" and environ.get("TORCHRL_ASV_PORTABLE", "").strip() != "1"
        # torch can count MIG devices only by initializing CUDA, which a forked process cannot use.
        on_mig = environ.get("TORCHRL_ASV_DEVICE", "").strip() == "cuda" and "MIG-" in environ.get(
            "CUDA_VISIBLE_DEVICES", ""
        )
        return cls(linux, forks=linux and not on_mig)


SYSTEM = System.of(os.environ)
