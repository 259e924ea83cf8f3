"""`torchrl-asv releases`: a git repository from published wheels."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..builds.index import Index
from ..builds.releases import assemble


def releases(folder: Path, versions: Sequence[str]) -> None:
    logs = Path(tempfile.mkdtemp(prefix="torchrl-asv-logs-"))  # kept after an error, which names it
    assemble(folder, versions, Index(Path(sys.executable), logs))
    shutil.rmtree(logs)
