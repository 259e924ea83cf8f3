"""The C++ compiler that builds TorchRL's extension."""

import hashlib
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ..support.errors import Error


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
