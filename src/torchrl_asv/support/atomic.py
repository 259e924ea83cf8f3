"""Writes that a kill or a power cut cannot leave half done."""

import os
from pathlib import Path

DRAFT = ".draft"


def replace_text(path: Path, text: str) -> None:
    """Afterwards the file is the old one or the new one. The caller keeps other writers away."""
    draft = path.with_name(path.name + DRAFT)
    with draft.open("w", encoding="utf-8", errors="replace") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
