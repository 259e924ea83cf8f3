"""Keeps servers between pairs, for a search that meets the same Builds again and again."""

import contextlib
from collections.abc import Iterator, Sequence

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
        names = [build.name for build in builds]
        return [
            self._take(build, turn, names[:side].count(build.name))
            for side, build in enumerate(builds)
        ]

    def start(self, servers: Sequence[Server], turn: int) -> None:
        """One import leaves a core free, on which that Build is imported for the next turn."""
        cold = [server for server in servers if not server.started]
        spare = self.preparing(cold[0].build, turn + 1) if len(cold) == 1 else None
        with spare or contextlib.nullcontext():
            for server in cold:
                server.start()

    @contextlib.contextmanager
    def preparing(self, build: Build, turn: int = 0) -> Iterator[None]:
        """Imports during the block, and no longer: an import would disturb a measurement."""
        server = self._take(build, turn, 0)
        server.start()
        try:
            yield
        except BaseException:
            server.close()
            raise
        server.settle()

    def close(self) -> None:
        self._shrink(0)

    def _take(self, build: Build, turn: int, copy: int) -> Server:
        key = build.name, turn, copy
        server = self._servers.pop(key, None)
        self._servers[key] = server or Server(self._launch, build, self._cases, hash_seed=turn + 1)
        self._shrink(MOST_SERVERS)
        return self._servers[key]

    def _shrink(self, size: int) -> None:
        while len(self._servers) > size:
            self._servers.pop(next(iter(self._servers))).close()
