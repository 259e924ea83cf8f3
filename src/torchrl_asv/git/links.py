"""The symbolic links of an exported tree. None may lead back into the checkout."""

import contextlib
import os
from pathlib import Path


def confine(folder: Path, checkout: Path, subtree: str) -> None:
    """`folder` is a copy of the checkout's `subtree`.

    A link leads to the copy of what it led to, or else to the same place outside the checkout.
    """
    folder, checkout = folder.resolve(), checkout.resolve()
    original = checkout / subtree
    for link in [p for p in folder.rglob("*") if p.is_symlink() and not _is_within(p, folder)]:
        start = (original / link.relative_to(folder)).parent
        target = Path(os.path.realpath(start / link.readlink()))
        link.unlink()
        if target.is_relative_to(original):
            copy = folder / target.relative_to(original)
            needed = copy if target.is_dir() else copy.parent  # git holds no ignored or empty one
            if _is_within(needed, folder):
                with contextlib.suppress(OSError):  # this commit has a file there
                    needed.mkdir(parents=True)
            link.symlink_to(os.path.relpath(copy, link.parent))
        elif not (target.is_relative_to(checkout) or checkout.is_relative_to(target)):
            link.symlink_to(target)


def _is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(folder)
