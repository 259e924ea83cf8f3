"""The zygotes and servers of a run. It keeps some between pairs, for Builds that come again."""

import contextlib
import threading
from collections.abc import Collection, Sequence

from ..builds.builder import Build
from ..suite.cases import Case
from .context import RunContext
from .server import Server, modules_of
from .zygote import Preload, Zygote, fresh_seed

# An idle one takes no processor time, and about 400 MB, most of which its servers share.
SPARE_ZYGOTES = 6


class Pool(contextlib.AbstractContextManager["Pool"]):
    """Each round has zygotes and servers of its own, so no two pairs of a comparison share one."""

    def __init__(self, context: RunContext, cases: Sequence[Case], spare: int = 0) -> None:
        """`cases` are those that are expected to run. Up to `spare` idle servers are kept."""
        self.context = context
        # Zygotes import for all of these, so that any of them can share one.
        self._cases = set(cases)
        self._spare = spare
        self.first_seed = fresh_seed()
        self._zygotes: dict[Preload, Zygote] = {}
        # By Build, round, side and job. The least recently used first.
        self._servers: dict[tuple[str, int, int, int], Server] = {}
        self._lock = threading.Lock()

    def __exit__(self, *_: object) -> None:
        self._spare = 0
        self.trim(())

    def started(
        self, builds: Sequence[Build], cases: Sequence[Case], round_number: int, copy: int = 0
    ) -> list[Server]:
        """They may still be importing. A Build that is compared with itself gets two."""
        names = [build.name for build in builds]
        with self._lock:
            self._cases.update(cases)
            servers = [
                self._take(
                    (build.name, round_number, names[:side].count(build.name), copy), build, cases
                )
                for side, build in enumerate(builds)
            ]
        for server in servers[:: -1 if round_number % 2 else 1]:
            server.start()
        return servers

    def proves(self, build: Build, code: str, cases: Sequence[Case], rounds: int) -> bool:
        """Whether the code runs on the Build. Meanwhile, other cores prepare the first rounds."""
        for round_number in range(rounds):
            self.zygote(build, round_number).start()
        ahead = self.started([build], cases, 0) if cases else []
        with contextlib.closing(Server(self.context, build, [], self.zygote(build, 0))) as server:
            proven = server.runs(code)
        for server in ahead:
            server.settle()  # an import would disturb a measurement
        return proven

    def zygote(self, build: Build, round_number: int) -> Zygote:
        preload = Preload.of(self.context, build, self._cases, self.first_seed + round_number)
        return self._zygotes.setdefault(preload, Zygote(self.context, build, preload))

    def trim(self, rounds: Collection[int]) -> None:
        """End what the coming `rounds` do not need. No pair may be running."""
        idle = [key for key in self._servers if key[1] not in rounds or self._spare]
        with contextlib.ExitStack() as zygotes, contextlib.ExitStack() as servers:
            while idle and (len(idle) > self._spare or len(self._used()) > SPARE_ZYGOTES):
                servers.callback(self._servers.pop(idle.pop(0)).close)
            for preload in self._zygotes.keys() - self._used():
                if self._spare or preload.hash_seed - self.first_seed not in rounds:
                    zygotes.callback(self._zygotes.pop(preload).close)

    def _used(self) -> set[Preload]:
        return {server.zygote.preload for server in self._servers.values()}

    def _take(self, key: tuple[str, int, int, int], build: Build, cases: Sequence[Case]) -> Server:
        server = self._servers.pop(key, None)
        shared = None if self.context.import_each_time else self.zygote(build, key[1])
        needed = set(modules_of(cases))
        if server and not (needed <= set(server.modules) and shared in (None, server.zygote)):
            server.close()
            server = None
        self._servers[key] = server or Server(self.context, build, cases, shared)
        return self._servers[key]
