"""Waits for the GPU, whose kernels run on after the call that launched them."""

import sys


def synchronize() -> None:
    """Wait for each GPU that this process uses. Without one, it costs next to nothing."""
    cuda = sys.modules.get("torch.cuda")
    if not (cuda and cuda.is_initialized()):
        return
    cuda.synchronize()
    current = cuda.current_device()
    for device in range(cuda.device_count()):
        if device != current and cuda.memory_reserved(device):
            cuda.synchronize(device)
