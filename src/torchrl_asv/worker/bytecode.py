"""Bytecode that Python checks against its source's text.

By default it checks only the size and the time in whole seconds, and so misses a quick edit.
"""

import contextlib
import importlib.util
import py_compile
from pathlib import Path

# How such a file starts: the flags say that it holds a hash, and that imports check it (PEP 552).
CHECKED = importlib.util.MAGIC_NUMBER + (0b11).to_bytes(4, "little")


def check_by_hash(source: Path) -> None:
    """Python renews such a file in the same kind, so this holds for every later import."""
    compiled = Path(importlib.util.cache_from_source(str(source)))
    # The import reports a faulty source, and nobody edits a folder that cannot be written.
    with contextlib.suppress(OSError, py_compile.PyCompileError):
        if compiled.exists() and compiled.read_bytes().startswith(CHECKED):
            return
        compiled.unlink(missing_ok=True)
        mode = py_compile.PycInvalidationMode.CHECKED_HASH
        py_compile.compile(str(source), doraise=True, invalidation_mode=mode)
