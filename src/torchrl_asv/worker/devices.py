"""Waits for the GPU, whose kernels run on after the call that launched them."""

import sys
from collections.abc import Iterable
from typing import Any


def cuda() -> Any:
    """`torch.cuda`, if this process has used it."""
    module = sys.modules.get("torch.cuda")
    return module if module and module.is_initialized() else None


def in_use() -> list[int]:
    """With many GPUs this takes over half a millisecond, so it stays outside any clock."""
    if not (module := cuda()):
        return []
    current = module.current_device()
    return [n for n in range(module.device_count()) if n == current or module.memory_reserved(n)]


def synchronize(devices: Iterable[int]) -> None:
    for device in devices:
        cuda().synchronize(device)
