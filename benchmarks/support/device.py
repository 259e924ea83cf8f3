"""The device that `TORCHRL_ASV_DEVICE` names, and the random state of a case."""

import os
import random
from typing import TypeVar

import numpy as np
import torch

T = TypeVar("T")

NAME = os.environ.get("TORCHRL_ASV_DEVICE") or "cpu"
SEED = 0


def start() -> torch.device:
    """Begin a case that runs on the chosen device, and return that device."""
    if NAME == "cuda" and not torch.cuda.is_available():
        raise RuntimeError("TORCHRL_ASV_DEVICE is cuda, but torch sees no GPU. Unset it.")
    torch.set_num_threads(1)
    random.seed(SEED)
    np.random.seed(SEED)
    torch.manual_seed(SEED)
    return torch.device({"cpu": "cpu", "cuda": "cuda:0"}[NAME])


def start_on_cpu() -> None:
    """Begin a case that uses no device. It stays out of the GPU's series."""
    if NAME == "cuda":
        raise NotImplementedError("device absent: this case runs on the CPU only")
    start()


def require_cuda(what: str) -> None:
    if NAME != "cuda":
        raise NotImplementedError(f"device absent: {what} needs TORCHRL_ASV_DEVICE=cuda")


def finished(result: T) -> T:
    """Wait for the device, so that a timed call covers its kernels and not just their launch."""
    if NAME == "cuda":
        torch.cuda.synchronize()
    return result
