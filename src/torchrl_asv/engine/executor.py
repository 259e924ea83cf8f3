"""The sampler's executor of real processes."""

import contextlib
import math
from collections.abc import Callable, Generator, Sequence
from functools import partial

from ..builds.builder import Build, ImportCheck
from ..suite.cases import Case
from ..suite.tasks import Task
from ..support.clock import clock, undisturbed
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

    def __init__(self, context: RunContext, cases: Sequence[Case], spare: int = 0) -> None:
        """The last two are the pool's."""
        self.context = context
        self.pool = Pool(context, cases, spare)
        self.hash_seeds: list[int] = []
        self._cores: list[cores.Cpus] = []
        self._counted_at = -math.inf
        self._last_round = 0
        self._concurrent: set[Case] = set()
        # What is only counted needs one look, which these have had.
        self._looked_at: set[Task] = set()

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

    def at_once(self, tasks: Sequence[Task]) -> int:
        """How many pairs of these tasks run side by side, at most."""
        return self.jobs if any(map(self._shares, tasks)) else 1

    def import_check(self, cases: Sequence[Case], rounds: int = ROUNDS_AHEAD) -> ImportCheck:
        """For a Builder, whose proofs then leave the imports for `cases` behind."""
        return partial(self.pool.proves, cases=cases, rounds=min(self.jobs, rounds))

    def pairs(
        self, builds: Sequence[Build], plan: Plan, wanted: Callable[[Task], bool]
    ) -> Generator[Outcome, None, None]:
        self.hash_seeds = sorted({*self.hash_seeds, *(self.pool.first_seed + n for n in plan)})
        self.pool.trim(range(min(plan), max(plan) + ROUNDS_AHEAD))
        done: set[tuple[Task, int]] = set()
        for outcome in self._side_by_side(builds, plan, wanted):
            done.add((outcome.task, outcome.round_number))
            yield outcome
        left = {}
        for number, tasks in plan.items():
            if untried := [task for task in tasks if (task, number) not in done and wanted(task)]:
                left[number] = untried
        for number in left:  # all rounds import before any measures
            self.pool.started(builds, _cases(plan[number]), number)
        pairs = {number: self.servers(builds, plan[number], number) for number in left}
        for round_number, servers in pairs.items():
            for task in filter(wanted, left[round_number]):
                yield undisturbed(partial(self._try, servers, task))

    def servers(
        self, builds: Sequence[Build], tasks: Sequence[Task], round_number: int | None = None
    ) -> ServerPair:
        """With the machine to themselves. By default, those of the last round."""
        round_number = self._last_round if round_number is None else round_number
        return self._servers(
            builds, tasks, round_number, 0, self._cores[0] if self.jobs else frozenset()
        )

    def _side_by_side(
        self, builds: Sequence[Build], plan: Plan, wanted: Callable[[Task], bool]
    ) -> Generator[Outcome, None, None]:
        """The tries that can share the machine. A try that is lost here is made alone later."""
        shared = {
            round_number: [c for c in tasks if self._shares(c)]
            for round_number, tasks in plan.items()
        }
        useful = sum(max(1, len(tasks) // CASES_FOR_JOINING) for tasks in shared.values() if tasks)
        if (jobs := min(self.jobs, useful)) < 2:
            return
        work_queue = WorkQueue(shared, lambda task: self._shares(task) and wanted(task))

        def work(core: cores.Cpus) -> Generator[tuple[int, Outcome], None, None]:
            while joined := work_queue.join():
                servers = self._servers(builds, plan[joined[0]], *joined, core, alone=False)
                for task in work_queue.tasks(joined[0]):
                    try:
                        yield clock.suspensions, self._try(servers, task)
                    except NeedsMachineError:
                        self._concurrent.add(task.case)

        with contextlib.closing(Jobs(work).run(self._cores[:jobs])) as results:
            yield from (outcome for before, outcome in results if before == clock.suspensions)

    def has_workers(self, task: Task) -> bool:
        """Whether it says that it has, or a pair has shown threads or processes of its own."""
        return task.multiprocess or task.has_workers or task.case in self._concurrent

    def _shares(self, task: Task) -> bool:
        return not (task.needs_machine or task.case in self._concurrent)

    def _servers(
        self,
        builds: Sequence[Build],
        tasks: Sequence[Task],
        round_number: int,
        copy: int,
        core: cores.Cpus,
        alone: bool = True,
    ) -> ServerPair:
        servers = self.pool.started(builds, _cases(tasks), round_number, copy)
        self._last_round = round_number
        for server in servers:
            server.settle()
        return ServerPair(servers, round_number, len(tasks), core, alone)

    def _try(self, servers: ServerPair, task: Task) -> Outcome:
        started = clock.now()
        outcome = servers.measure(task, first=task not in self._looked_at)
        if outcome.pair:
            self._looked_at.add(task)
        if outcome.concurrent:
            self._concurrent.add(task.case)
        outcome.seconds = clock.now() - started
        return outcome


def _cases(tasks: Sequence[Task]) -> list[Case]:
    return [case for task in tasks for case in task.sides]
