"""Keeps servers between pairs, for a search that meets the same Builds again and again."""

from collections.abc import Sequence

from ..builds.builder import Build
from ..suite.cases import Case
from .server import Launch, Server

# An idle server takes no processor time, and about 400 MB.
MOST_SERVERS = 10


class Pool:
    """There is a server for each Build and turn, so no two pairs of one comparison share one."""

    def __init__(self, launch: Launch, cases: Sequence[Case]) -> None:
        self._launch = launch
        self._cases = cases
        # The least recently used first.
        self._servers: dict[tuple[str, int, int], Server] = {}

    def servers(self, builds: Sequence[Build], turn: int) -> list[Server]:
        """A Build that is compared with itself gets two."""
        taken = []
        for side, build in enumerate(builds):
            key = build.name, turn, [other.name for other in builds[:side]].count(build.name)
            server = self._servers.pop(key, None)
            taken.append(server or Server(self._launch, build, self._cases, hash_seed=turn + 1))
            self._servers[key] = taken[-1]
        self._shrink(MOST_SERVERS)
        return taken

    def close(self) -> None:
        self._shrink(0)

    def _shrink(self, size: int) -> None:
        while len(self._servers) > size:
            self._servers.pop(next(iter(self._servers))).close()
