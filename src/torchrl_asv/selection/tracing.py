"""Traces cases on one Build, several at once. Nothing is timed."""

import contextlib
import dataclasses
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path

from ..builds.builder import Build
from ..changes.source import MODULE, Source
from ..engine import cores
from ..engine.context import RunContext
from ..engine.outcomes import KilledError, MachineFaultError, NotMeasuredError, SkippedError
from ..engine.process import CaseProcess
from ..engine.server import Server
from ..engine.zygote import Preload, Zygote
from ..suite.cases import Case
from ..support.errors import MachineError
from ..support.progress import Progress
from ..worker import protocol
from ..worker.protocol import Close, Message, Reply, SetUp, Trace
from .footprints import Footprint, Traced

# A further server is worth its import for this many cases, up to the cores or this many.
CASES_FOR_SERVER, MOST_SERVERS = 4, 4
POLL_SECONDS = 0.01


class Tracer(contextlib.AbstractContextManager["Tracer"]):
    """Its servers start at need, and last as long as its block."""

    def __init__(
        self,
        context: RunContext,
        build: Build,
        source: Source,
        tests: Sequence[Case],
    ) -> None:
        self._context = dataclasses.replace(context, method="forkserver")
        self._build = build
        self._source = source
        self._cases = [*context.project.suite.cases, *tests]
        self._servers: list[Server] = []
        self._zygote = Zygote(self._context, build, Preload.of(context, build, self._cases, 1))
        self._stack = contextlib.ExitStack()
        self._progress = Progress()

    def __exit__(self, *_: object) -> None:
        self._servers = []
        self._stack.close()

    def __call__(self, cases: Sequence[Case], go_on: Callable[[], bool]) -> Iterator[Traced]:
        most = self._context.project.settings.jobs or len(cores.allowed()) or 1
        wanted = min(len(cases) // CASES_FOR_SERVER + 1, most, MOST_SERVERS)
        if not self._servers:
            self._stack.callback(self._zygote.close)
        while len(self._servers) < wanted:
            # Each imports the whole suite, so that a footprint does not depend on its company.
            server = Server(self._context, self._build, self._cases, self._zygote)
            self._servers.append(self._stack.enter_context(contextlib.closing(server)))
            server.start()
        waiting, left = deque(cases), len(cases)
        with contextlib.ExitStack() as stack, self._progress as progress:
            lanes = [
                stack.enter_context(contextlib.closing(self._lane(s, waiting)))
                for s in self._servers
            ]
            while left and go_on():
                progress.show(f"Tracing what cases run on {self._build.commit.label}: {left} to go")
                for result in filter(None, (next(lane, None) for lane in lanes)):
                    left -= 1
                    yield result

    def _lane(self, server: Server, waiting: deque[Case]) -> Generator[Traced | None, None, None]:
        """Yields None whenever it would wait, so that the other lanes can go on."""
        while waiting:
            case = waiting.popleft()
            with self._context.project.cache.scratch() as records:
                try:
                    with server.case(case, records=records) as process:
                        yield from _answer(process, SetUp())
                        reply = yield from _answer(process, Trace())
                        yield from _answer(process, Close())
                    found: Footprint | str | None = self._footprint(case, records, reply)
                except SkippedError as skip:
                    suite = f"{self._context.project.suite_folder.name}/"
                    ours = (
                        name for name in self._read(records / "setup") if name.startswith(suite)
                    )
                    found = Footprint(case.version, frozenset(ours), skipped=str(skip))
                except NotMeasuredError as problem:
                    if isinstance(problem, MachineFaultError) and not isinstance(
                        problem, KilledError
                    ):
                        raise MachineError(f"{case.name} could not be traced: {problem}") from None
                    # One that cannot do without the compiler has shown what it runs up to there.
                    partial = case.compiles and self._read(records / "setup")
                    found = Footprint(case.version, frozenset(partial)) if partial else str(problem)
                    if not self._build.compiled:  # it may only lack the extension
                        found = None
            yield case, found

    def _footprint(self, case: Case, records: Path, reply: protocol.Traced) -> Footprint:
        shares = {name: share for name, share in reply.shares.items() if self._exists(name)}
        timed = self._read(records / "timed") | shares.keys()
        functions = timed | self._read(records / "setup") | set(reply.modules)
        large = {name: share for name, share in shares.items() if share}
        return Footprint(case.version, frozenset(functions), frozenset(timed), large)

    def _read(self, path: Path) -> set[str]:
        return set(
            filter(self._exists, path.read_text("utf-8").splitlines() if path.exists() else ())
        )

    def _exists(self, name: str) -> bool:
        """A class's body and a module's lambda have code too, and are no functions."""
        return name.endswith(MODULE) or name in self._source.functions


def _answer(process: CaseProcess, request: Message[Reply]) -> Generator[None, None, Reply]:
    process.send(request)
    while not process.poll(POLL_SECONDS):
        yield None
    return process.reply_to(request)
