"""Traces many cases, on one Build or on two, and several at once."""

import contextlib
import dataclasses
import math
import shutil
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path

from ..builds.builder import Build
from ..changes.source import MODULE, Source
from ..changes.statements import Statements
from ..engine import cores
from ..engine.context import RunContext
from ..engine.jobs import Jobs
from ..engine.outcomes import KilledError, MachineFaultError, SkippedError, TimedOutError
from ..engine.pool import Pool
from ..engine.tracing import CaseTrace, ProbeTable, Side, Tracing
from ..suite.cases import Case
from ..support.errors import MachineError
from ..support.progress import Progress
from ..worker import probes
from ..worker.tracing import SETUP, TIMED
from .footprints import Footprint

# A further job is worth its imports for this many cases.
CASES_FOR_JOB = 3
# A case that takes longer beside others is put off, and then has the machine and its own timeout.
PATIENCE_SECONDS = 8


class Tracer(contextlib.AbstractContextManager["Tracer"]):
    """Its servers start at need, and last as long as its block."""

    def __init__(
        self,
        context: RunContext,
        builds: dict[int, Build],
        cases: Sequence[Case],
        statements: Statements | None,
        wants_functions: Callable[[Case], bool],
    ) -> None:
        """`builds` are by side. With `statements`, it traces copies of them that have probes.

        `wants_functions` says of a case whether all the functions that it runs are recorded.
        """
        self._wants_functions = wants_functions
        self._context = dataclasses.replace(context, method="forkserver")
        self._builds = builds
        # Each server imports for all, so that a footprint does not depend on its company.
        self._cases = [*context.project.suite.cases, *cases]
        self._statements = statements if statements and statements.functions else None
        self._stack = contextlib.ExitStack()
        self._pool = self._stack.enter_context(Pool(self._context, self._cases))
        self._traced_builds: list[Build] = []
        self._cores = cores.usable(context.project.settings.jobs)
        self._put_off: set[Case] = set()
        self._done = 0

    def __exit__(self, *_: object) -> None:
        self._pool.__exit__()
        self._stack.close()

    def builds(self) -> list[Build]:
        """With their probes."""
        if not self._traced_builds:
            self._traced_builds = [self._probed(side, b) for side, b in self._builds.items()]
        return self._traced_builds

    def needs_machine(self, case: Case) -> bool:
        return case.multiprocess or case in self._put_off

    def trace(
        self,
        cases: Sequence[Case],
        go_on: Callable[[], bool] = lambda: True,
        optional: bool = False,
    ) -> Iterator[CaseTrace]:
        """In their order, but those that need the machine last. It starts none unless `go_on`.

        An `optional` case that is slow on base has that as its problem, and gets no second try.
        """
        if cases:
            self.builds()  # before any job needs them
        left = len(cases)
        traces = self._traces(cases, go_on, optional)
        with Progress() as progress, contextlib.closing(traces):
            for found in traces:
                for side in found.sides:
                    _require_sound_machine(found.case, side)
                self._done, left = self._done + 1, left - 1
                if left:
                    progress.show(f"Tracing what cases execute: {self._done} done, {left} to go")
                yield found

    def _traces(
        self, cases: Sequence[Case], go_on: Callable[[], bool], optional: bool
    ) -> Generator[CaseTrace, None, None]:
        waiting = deque(case for case in cases if not self.needs_machine(case))
        lock, hurried = threading.Lock(), len(waiting) > 1 or optional

        def take() -> Case | None:
            with lock:
                return waiting.popleft() if waiting and go_on() else None

        def work(core: cores.Cpus) -> Generator[CaseTrace, None, None]:
            while case := take():
                found = self._trace(case, core, PATIENCE_SECONDS if hurried else math.inf)
                late = [isinstance(side.problem, TimedOutError) for side in found.sides]
                if hurried and any(late) and not (optional and late[0]):
                    self._put_off.add(case)
                else:
                    yield found

        if (jobs := min(len(self._cores), len(waiting) // CASES_FOR_JOB)) > 1:
            yield from Jobs(work).run(self._cores[:jobs])
        else:
            yield from work(self._cores[0])
        for case in filter(self.needs_machine, cases):
            if go_on():
                yield self._trace(case, self._cores[0])

    def _trace(self, case: Case, core: cores.Cpus, timeout: float = math.inf) -> CaseTrace:
        servers = self._pool.started(self._traced_builds, self._cases, 0, self._cores.index(core))
        table = ProbeTable()
        if statements := self._statements:
            table = ProbeTable(len(statements.functions), statements.changed, statements.timed)
        return Tracing(case, table, self._wants_functions(case), core).run(servers, timeout)

    def _probed(self, side: int, build: Build) -> Build:
        if not self._statements:
            return build
        folder = self._stack.enter_context(self._context.project.cache.scratch()) / f"probed{side}"
        shutil.copytree(build.torchrl_folder, folder, symlinks=True)
        for path, text in self._statements.probed_files(side).items():
            (folder / path).unlink()
            (folder / path).write_text(text, "utf-8")
        runtime = Path(probes.__file__).read_text("utf-8")
        start = f"start({len(self._statements.functions) + 1})"
        (folder / f"{probes.MODULE}.py").write_text(f"{runtime}\n{start}\n", "utf-8")
        return dataclasses.replace(build, torchrl_folder=folder)


def _require_sound_machine(case: Case, side: Side) -> None:
    if isinstance(side.problem, MachineFaultError) and not isinstance(side.problem, KilledError):
        raise MachineError(f"{case.name} could not be traced: {side.problem}")


def footprint_of(case: Case, side: Side, source: Source) -> Footprint | str:
    """Or why it has none."""

    def existing(names: set[str]) -> frozenset[str]:
        """A class's body and a module's lambda have code too, and are no functions."""
        return frozenset(n for n in names if n.endswith(MODULE) or n in source.functions)

    set_up = existing(side.records[SETUP])
    if isinstance(side.problem, SkippedError):
        ours = frozenset(
            name for name in set_up if not name.startswith(("torchrl/", "tensordict/"))
        )
        return Footprint(case.version, ours, skipped=str(side.problem))
    if side.problem:
        # One that cannot do without the compiler has shown what it runs up to there.
        return Footprint(case.version, set_up) if case.compiles and set_up else str(side.problem)
    timed = existing(side.records[TIMED])
    shares = {name: share for name, share in side.traced.shares.items() if share and name in timed}
    return Footprint(case.version, timed | set_up | frozenset(side.traced.modules), timed, shares)
