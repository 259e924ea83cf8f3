"""The site's folder: replaced whole, and only if we made it."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..support.errors import Error

DRAFTS = ".publishing-"
MARKER = "torchrl-asv-site.txt"


@contextlib.contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A folder to fill. It takes the old one's place if the block ends without error.

    The caller keeps other publishers away.
    """
    folder = folder.resolve()
    unused = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not (unused or (folder / MARKER).is_file()) or Path.cwd().is_relative_to(folder):
        raise Error(
            f"{folder} is not a site that `asv publish` made, and publishing would replace all of"
            " it. Name a new or empty folder as `html_dir` in asv.conf.json."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    for left in folder.parent.glob(f"{DRAFTS}*"):  # by a publisher that was killed
        shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=DRAFTS) as scratch:
        draft = Path(scratch, "new")
        draft.mkdir()
        yield draft
        (draft / MARKER).write_text("torchrl-asv replaces this whole folder when it publishes.\n")
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        draft.rename(folder)
