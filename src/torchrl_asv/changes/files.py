"""The files of a commit or a folder, as outlines. Each content is parsed once."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ..git.repository import Commit
from ..support.atomic import replace_text
from ..support.hashing import digest
from . import outline as outlining
from . import syntax
from .outline import Outline


@dataclass(frozen=True)
class File:
    # It differs when the content does.
    id: str
    read: Callable[[], bytes]


Files = Mapping[str, File]


def of_commit(commit: Commit) -> Files:
    def file(path: str) -> File:
        return File(commit.files[path], lambda: commit.read(path).encode(errors="surrogateescape"))

    return {path: file(path) for path in commit.files if path.startswith("torchrl/")}


def of_folder(package: Path) -> Files:
    return {
        path.relative_to(package.parent).as_posix(): File(
            hashlib.sha256(path.read_bytes()).hexdigest(), path.read_bytes
        )
        for path in sorted(package.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


class Outlines:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[tuple[str, str], Outline] = {}
        self._maker = digest(
            [Path(str(m.__file__)).read_text("utf-8") for m in (outlining, syntax)]
        )

    def of(self, path: str, file: File) -> Outline:
        key = path.rpartition("/")[0].replace("/", "."), file.id
        if key not in self._known:
            kept = self._folder / f"{digest(self._maker, key)}.json"
            try:
                found = msgspec.json.decode(kept.read_bytes(), type=Outline)
            except (OSError, msgspec.DecodeError):
                found = outlining.outline(file.read(), key[0])
                if not found.error:  # a newer Python may parse it
                    replace_text(kept, msgspec.json.encode(found).decode())
            self._known[key] = found
        return self._known[key]
