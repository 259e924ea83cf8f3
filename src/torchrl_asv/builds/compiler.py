"""The C++ compiler that builds TorchRL's extension."""

import contextlib
import hashlib
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.version import Version

from ..support.errors import Error
from ..support.scratch import temporary_folder
from . import objects

# Its headers need C++20, which TorchRL's setup.py forbids before 2026-08-05.
FIRST_TORCH_OF_CXX20 = (2, 14)
NVCC_FLAGS = "NVCC_APPEND_FLAGS"


def identify(environ: Mapping[str, str]) -> list[str]:
    """Facts that change when the compiler does. Its absence is an error."""
    command = environ.get("CXX") or "c++"
    origin = "named by CXX" if environ.get("CXX") else "the default"
    try:
        words = shlex.split(command)
        program = shutil.which(words[0], path=environ.get("PATH"))
        if program is None:
            raise FileNotFoundError
        banner = subprocess.run(
            [program, *words[1:], "--version"], env=environ, capture_output=True, check=True
        ).stdout.decode(errors="replace")
    except (OSError, ValueError, IndexError, subprocess.CalledProcessError):
        raise Error(
            f"No working C++ compiler: {command!r} ({origin}) does not run, and TorchRL's extension"
            " must be compiled. Install one (Debian: apt install g++), or set CXX to yours."
        ) from None
    return [command, banner, hashlib.sha256(Path(program).read_bytes()).hexdigest()]


@contextlib.contextmanager
def caching(environ: Mapping[str, str], folder: Path, torch: str) -> Iterator[dict[str, str]]:
    """The variables of a build whose object files are kept in `folder`."""
    newer = Version(torch).release[:2] >= FIRST_TORCH_OF_CXX20
    standard = "-std=c++20" if newer else objects.OLD_STANDARD
    words = [sys.executable, "-I", objects.__file__, str(folder), standard]
    command = shlex.join([*words, environ.get("CXX") or "c++"])
    with temporary_folder() as scratch:  # torch does not quote the compiler's path
        program = Path(scratch, "c++")
        program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        program.chmod(0o700)
        variables = {**environ, "CXX": str(program)}
        if newer:  # of two standards, nvcc takes the last
            variables[NVCC_FLAGS] = f"{environ.get(NVCC_FLAGS, '')} {standard}".lstrip()
        yield variables
