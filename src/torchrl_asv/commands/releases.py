"""`torchrl-asv releases`: a git repository from published wheels."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..builds.index import Index
from ..builds.releases import assemble
from ..support.errors import Error
from ..support.scratch import temporary_folder

KEPT_LOGS = "torchrl-asv-logs-"


def releases(folder: Path, versions: Sequence[str]) -> None:
    with temporary_folder() as logs:
        try:
            assemble(folder, versions, Index(Path(sys.executable), logs))
        except Error as error:  # it names a log, which must outlast the command
            kept = shutil.copytree(logs, tempfile.mkdtemp(prefix=KEPT_LOGS), dirs_exist_ok=True)
            raise Error(str(error).replace(str(logs), kept)) from None
