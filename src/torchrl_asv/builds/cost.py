"""Which commits of a line can be built in seconds, since their extension is compiled already."""

import bisect
from collections.abc import Sequence

from ..git.repository import Commit
from ..support.console import count
from ..support.errors import BuildError
from . import packages
from .builder import Builder
from .native import BUILD_FILES


class BuildCost:
    def __init__(self, builder: Builder, commits: Sequence[Commit]) -> None:
        """`commits` are a line, oldest first. It guesses from the usual build files."""
        self._cache = builder.cache
        span = f"{commits[0].hash}..{commits[-1].hash}"
        paths = (*BUILD_FILES, "pyproject.toml", "torchrl/csrc")
        editing = {commits[0].hash, *commits[0].repository.hashes(span, *paths)}
        self._starts = [place for place, commit in enumerate(commits) if commit.hash in editing]
        self._keys = [_key(commits[place], builder) for place in self._starts]

    def is_cheap(self, place: int) -> bool:
        return self._cache.path(self._keys[bisect.bisect(self._starts, place) - 1]).exists()

    def announcement(self) -> str:
        keys = set(self._keys)
        if not (missing := sum(not self._cache.path(key).exists() for key in keys)):
            return ""
        return (
            f"The range has {count(len(keys), 'version')} of the extension's sources and settings,"
            f" {missing} not built yet. Each that the search needs takes up to a few minutes, so it"
            " prefers commits that need none."
        )


def _key(commit: Commit, builder: Builder) -> str:
    try:
        return packages.native_key(commit, builder.runtime)
    except BuildError:
        return "unbuildable"
