"""What a CUDA build of torch adds to the inputs of TorchRL's extension."""

import functools
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

ARCHITECTURES = "TORCH_CUDA_ARCH_LIST"
# With nvcc and no GPU, torch cannot choose one. Later GPUs compile this code when they load it.
WITHOUT_GPU = "8.0+PTX"
# A CPU run needs no kernels, so its build is kept from a toolkit, which may be broken or partial.
NO_TOOLKIT = {"CUDA_HOME": os.devnull}
# The compiler searches these folders after the toolkit's.
INCLUDES = "CPLUS_INCLUDE_PATH"


def toolkit(environ: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """nvcc's version, and the variable that names the GPUs to compile for. Empty without nvcc."""
    home = environ.get("CUDA_HOME") or environ.get("CUDA_PATH")
    search = environ.get("PATH")
    nvcc = Path(home, "bin/nvcc") if home else shutil.which("nvcc", path=search)
    if not (banner := _output(str(nvcc or "/usr/local/cuda/bin/nvcc"), "--version")):
        return "", {}
    query = ("--query-gpu=compute_cap", "--format=csv,noheader")
    found = _output(shutil.which("nvidia-smi", path=search) or "", *query).split()
    chosen = environ.get(ARCHITECTURES) or ";".join(sorted(set(found))) or WITHOUT_GPU
    return banner, {ARCHITECTURES: chosen}


def headers(environ: Mapping[str, str], torch: Path) -> dict[str, str]:
    """torch includes cuSPARSE's and others, which its wheels bring and a toolkit may lack."""
    folders = [environ.get(INCLUDES), *map(str, sorted(torch.parent.glob("nvidia/*/include")))]
    return {INCLUDES: os.pathsep.join(filter(None, folders))} if folders[1:] else {}


@functools.cache
def _output(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return ""
