"""A compiler that keeps its object files, so that an edit of setup.py alone compiles nothing.

A build runs this file by its path, as CXX, so it imports nothing of ours.

    objects.py FOLDER STANDARD COMPILER ARGUMENT...
"""

import contextlib
import gzip
import hashlib
import os
import shlex
import subprocess
import sys
import zlib
from pathlib import Path

OLD_STANDARD = "-std=c++17"


def main(folder: str, standard: str, compiler: str, *given: str) -> int:
    """`standard` is what the installed torch needs in place of C++17."""
    command = [*shlex.split(compiler), *(standard if w == OLD_STANDARD else w for w in given)]
    if "-g" in command and "-O0" not in command:  # Python's own flag; it only slows the compiler
        command.remove("-g")
    if "-c" not in given or "-o" not in given:
        return subprocess.call(command)
    place = command.index("-o")
    output = command[place + 1]
    reading = command[:place] + command[place + 2 :]
    read = subprocess.run([*reading, "-E", "-P"], capture_output=True)
    if read.returncode:
        return subprocess.call(command)
    # Each build has a folder of its own, and its object's name may hold that.
    inputs = repr([word for word in reading if not word.endswith(".d")]).encode() + read.stdout
    key = hashlib.sha256(inputs.replace(os.getcwdb().partition(b"/build/temp")[0], b""))
    kept = Path(folder, key.hexdigest())
    # gzip's checksum shows any damage, and so does an empty result.
    with contextlib.suppress(OSError, EOFError, zlib.error):
        if Path(output).write_bytes(gzip.decompress(kept.read_bytes())):
            return 0
    if not (status := subprocess.call(command)):
        draft = Path(f"{kept}.{os.getpid()}")
        draft.write_bytes(gzip.compress(Path(output).read_bytes(), compresslevel=1))
        draft.replace(kept)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
