"""The sampler's executor of real processes."""

import contextlib
from collections.abc import Generator, Iterator, Sequence

from ..builds.builder import Build
from ..suite.cases import Case
from ..support.clock import clock
from .outcomes import Outcome
from .paired import ServerPair
from .pool import Pool
from .server import Launch, fresh_seed


class ProcessExecutor:
    def __init__(self, launch: Launch, pool: Pool | None = None, quick: bool = False) -> None:
        """Servers end with their turn, unless they belong to a `pool`. `quick` makes one call."""
        self.launch, self._pool, self._quick = launch, pool, quick
        self._first_seed = pool.first_seed if pool else fresh_seed()
        self.hash_seeds: list[int] = []

    def pairs(
        self, builds: Sequence[Build], cases: Sequence[Case], turn: int
    ) -> Generator[Outcome, None, None]:
        with self.servers(builds, cases, turn) as servers:
            for case in cases:
                suspensions = None
                while suspensions != clock.suspensions:  # one side ran on while we were stopped
                    suspensions, started = clock.suspensions, clock.now()
                    outcome = servers.try_out(case) if self._quick else servers.measure(case)
                outcome.seconds = clock.now() - started
                yield outcome

    @contextlib.contextmanager
    def servers(
        self, builds: Sequence[Build], cases: Sequence[Case], turn: int = 0
    ) -> Iterator[ServerPair]:
        with contextlib.ExitStack() as stack:
            pool = self._pool or stack.enter_context(Pool(self.launch, cases, self._first_seed))
            self.hash_seeds = sorted({*self.hash_seeds, self._first_seed + turn})
            yield ServerPair(pool.started(builds, turn), turn, len(cases))
