"""The sampler's executor of real processes."""

import contextlib
import math
from collections.abc import Callable, Collection, Generator, Sequence
from functools import partial

from ..builds.builder import Build, ImportCheck
from ..suite.cases import Case
from ..support.clock import clock
from . import cores
from .context import RunContext
from .jobs import CASES_FOR_JOINING, Jobs, WorkQueue
from .outcomes import Outcome
from .paired import ServerPair
from .pool import Pool
from .sampler import Plan
from .turns import NeedsMachineError

# Which cores are free is looked up again after this long.
RECOUNT_SECONDS = 60
# No case is likely to need fewer pairs, so that many rounds may be prepared before it is known.
ROUNDS_AHEAD = 4


class ProcessExecutor(contextlib.AbstractContextManager["ProcessExecutor"]):
    """Its processes end with its block."""

    def __init__(
        self, context: RunContext, cases: Sequence[Case], quick: bool = False, spare: int = 0
    ) -> None:
        """`quick` makes one call of each case. The other two are the pool's."""
        self.context = context
        self.pool = Pool(context, cases, spare)
        self._quick = quick
        self.hash_seeds: list[int] = []
        self._cores: list[cores.Cpus] = []
        self._counted_at = -math.inf
        self._last_round = 0
        self._concurrent: set[Case] = set()
        # Whether pairs also say what else they paid. Counts need only one look.
        self.with_costs = False
        self._looked_at: set[Case] = set()
        # While there are any, pairs are brief, and show their path through these functions.
        self.path: Collection[str] = ()

    def __exit__(self, *_: object) -> None:
        self.pool.__exit__()

    @property
    def jobs(self) -> int:
        if clock.now() - self._counted_at > RECOUNT_SECONDS:
            settings = self.context.project.settings
            single = settings.device != "cpu" or "cpu_affinity" in self.context.attributes
            self._cores = cores.usable(1 if single else settings.jobs)
            self._counted_at = clock.now()
        return len(self._cores)

    def at_once(self, cases: Sequence[Case]) -> int:
        """How many pairs of these cases run side by side, at most."""
        return self.jobs if any(map(self._shares, cases)) else 1

    def import_check(self, cases: Sequence[Case], rounds: int = ROUNDS_AHEAD) -> ImportCheck:
        """For a Builder, whose proofs then leave the imports for `cases` behind."""
        rounds = 1 if self._quick else min(self.jobs, rounds)
        return partial(self.pool.proves, cases=cases, rounds=rounds)

    def pairs(
        self, builds: Sequence[Build], plan: Plan, wanted: Callable[[Case], bool]
    ) -> Generator[Outcome, None, None]:
        self.hash_seeds = sorted({*self.hash_seeds, *(self.pool.first_seed + n for n in plan)})
        self.pool.trim(range(min(plan), max(plan) + ROUNDS_AHEAD))
        done: set[tuple[Case, int]] = set()
        for outcome in self._side_by_side(builds, plan, wanted):
            done.add((outcome.case, outcome.round_number))
            yield outcome
        left = {}
        for number, cases in plan.items():
            if untried := [case for case in cases if (case, number) not in done and wanted(case)]:
                left[number] = untried
        for number in left:  # all rounds import before any measures
            self.pool.started(builds, plan[number], number)
        pairs = {number: self.servers(builds, plan[number], number) for number in left}
        for round_number, servers in pairs.items():
            for case in filter(wanted, left[round_number]):
                suspensions = None
                while suspensions != clock.suspensions:  # one side ran on while we were stopped
                    suspensions, outcome = clock.suspensions, self._try(servers, case)
                yield outcome

    def servers(
        self, builds: Sequence[Build], cases: Sequence[Case], round_number: int | None = None
    ) -> ServerPair:
        """With the machine to themselves. By default, those of the last round."""
        round_number = self._last_round if round_number is None else round_number
        return self._servers(
            builds, cases, round_number, 0, self._cores[0] if self.jobs else frozenset()
        )

    def _side_by_side(
        self, builds: Sequence[Build], plan: Plan, wanted: Callable[[Case], bool]
    ) -> Generator[Outcome, None, None]:
        """The tries that can share the machine. A try that is lost here is made alone later."""
        shared = {
            round_number: [c for c in cases if self._shares(c)]
            for round_number, cases in plan.items()
        }
        useful = sum(max(1, len(cases) // CASES_FOR_JOINING) for cases in shared.values() if cases)
        if (jobs := min(self.jobs, useful)) < 2:
            return
        work_queue = WorkQueue(shared, lambda case: self._shares(case) and wanted(case))

        def work(core: cores.Cpus) -> Generator[tuple[int, Outcome], None, None]:
            while joined := work_queue.join():
                servers = self._servers(builds, plan[joined[0]], *joined, core, alone=False)
                for case in work_queue.cases(joined[0]):
                    try:
                        yield clock.suspensions, self._try(servers, case)
                    except NeedsMachineError:
                        self._concurrent.add(case)

        with contextlib.closing(Jobs(work).run(self._cores[:jobs])) as results:
            yield from (outcome for before, outcome in results if before == clock.suspensions)

    def has_workers(self, case: Case) -> bool:
        """Whether it says that it has, or a pair has shown threads or processes of its own."""
        return case.multiprocess or case in self._concurrent

    def _shares(self, case: Case) -> bool:
        return not (case.needs_machine or case in self._concurrent)

    def _servers(
        self,
        builds: Sequence[Build],
        cases: Sequence[Case],
        round_number: int,
        copy: int,
        core: cores.Cpus,
        alone: bool = True,
    ) -> ServerPair:
        servers = self.pool.started(builds, cases, round_number, copy)
        self._last_round = round_number
        for server in servers:
            server.settle()
        return ServerPair(servers, round_number, len(cases), core, alone)

    def _try(self, servers: ServerPair, case: Case) -> Outcome:
        started = clock.now()
        if self._quick:
            outcome = servers.try_out(case)
        else:
            look = self.with_costs and case not in self._looked_at
            outcome = servers.measure(case, self.with_costs, look, self.path)
            if outcome.pair:
                self._looked_at.add(case)
            if outcome.concurrent:
                self._concurrent.add(case)
        outcome.seconds = clock.now() - started
        return outcome
