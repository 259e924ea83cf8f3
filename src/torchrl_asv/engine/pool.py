"""Keeps servers between pairs, for a search that meets the same Builds again and again."""

import contextlib
from collections.abc import Iterator, Sequence

from ..builds.builder import Build
from ..suite.cases import Case
from .server import Launch, Server, fresh_seed

# An idle server takes no processor time, and about 400 MB.
MOST_SERVERS = 10


class Pool(contextlib.AbstractContextManager["Pool"]):
    """There is a server for each Build and turn, so no two pairs of one comparison share one."""

    def __init__(self, launch: Launch, cases: Sequence[Case], first_seed: int = 0) -> None:
        self.first_seed = first_seed or fresh_seed()
        self._launch, self._cases = launch, cases
        # The least recently used first.
        self._servers: dict[tuple[str, int, int], Server] = {}

    def __exit__(self, *_: object) -> None:
        self._shrink(0)

    def started(self, builds: Sequence[Build], turn: int) -> list[Server]:
        """A Build that is compared with itself gets two servers."""
        names = [build.name for build in builds]
        servers = [self._take(b, turn, names[:side].count(b.name)) for side, b in enumerate(builds)]
        cold = [server for server in servers[:: -1 if turn % 2 else 1] if not server.started]
        # One import leaves a core free, on which that Build is imported for the next turn.
        spare = self.preparing(cold[0].build, turn + 1) if len(cold) == 1 else None
        with spare or contextlib.nullcontext():
            for server in cold:
                server.start()
        for server in cold:
            server.settle()
        return servers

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

    def _take(self, build: Build, turn: int, copy: int) -> Server:
        key = build.name, turn, copy
        server = self._servers.pop(key, None)
        server = server or Server(self._launch, build, self._cases, self.first_seed + turn)
        self._servers[key] = server
        self._shrink(MOST_SERVERS)
        return server

    def _shrink(self, size: int) -> None:
        with contextlib.ExitStack() as stack:
            while len(self._servers) > size:
                stack.callback(self._servers.pop(next(iter(self._servers))).close)
