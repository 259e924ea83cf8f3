"""The driver's handle on a fork server, which imports one Build and runs one case at a time."""

import contextlib
import dataclasses
import math
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

import psutil

from ..builds.builder import Build
from ..suite.cases import OWN, Case
from ..support.clock import clock
from ..support.errors import Error
from ..support.processes import cause_in, signal_group
from ..support.threads import TICK_SECONDS, checkpoint
from ..worker.channel import Channel
from ..worker.protocol import (
    Condition,
    Died,
    EndCase,
    ForkCase,
    ForkServer,
    Import,
    MakeCache,
    Message,
    Open,
    Profiled,
    Prove,
    Reply,
)
from ..worker.system import SYSTEM
from . import cores
from .context import RunContext
from .outcomes import FailedError, KilledError, NotMeasuredError, SkippedError, TimedOutError
from .process import CaseProcess, ending, failure
from .zygote import Preload, Zygote, fresh_seed

IMPORT_SECONDS = 300
REPLY_SECONDS = 30
# What a case with a large input may take: so much, and no more than so many of them have room for.
LARGE_BYTES, LARGE_PROCESSES = 3 * 2**30, 6


def modules_of(cases: Sequence[Case]) -> list[str]:
    """What a server imports for them."""
    return list(dict.fromkeys(c.module for c in cases if c.module and not c.error))


class Server:
    """It starts when first needed, and again after it dies."""

    def __init__(
        self, context: RunContext, build: Build, cases: Sequence[Case], zygote: Zygote | None = None
    ) -> None:
        """Without a `zygote`, it has one of its own."""
        self.context = context
        self.build = build
        self.modules = modules_of(cases)
        self.zygote = zygote or Zygote(
            context, build, Preload.of(context, build, cases, fresh_seed())
        )
        self._running: contextlib.ExitStack | None = None
        self._kept = contextlib.ExitStack()
        if not zygote:
            self._kept.callback(self.zygote.close)
        self._setup_caches: dict[str, Path] = {}
        self._imported = False
        self._import_failure: FailedError | None = None
        self._pid: int | None = None
        self._status: int | None = None

    def start(self) -> None:
        """Begin importing, without waiting for it."""
        if self._running or self._import_failure:
            return
        with contextlib.ExitStack() as stack:
            self._folder = stack.enter_context(self.context.project.cache.scratch())
            variables = stack.enter_context(self.zygote.places()) | self.build.variables()
            variables["ASV_COMMIT"] = self.build.commit.hash
            self._pid = None
            self._status = None
            self._imported = False
            self._birth = ForkServer(variables)
            self._control = self.zygote.fork(self._birth, self._folder / "server.log")
            stack.callback(self._stop)
            self._import = Import(self.modules, tempfile.mkdtemp(dir=self._folder))
            with contextlib.suppress(OSError):  # the wait for its import reports its death
                self._control.post(self._import)
            self._running = stack.pop_all()

    def runs(self, code: str) -> bool:
        """Whether the code runs without error in a process of this server."""
        try:
            with self.process("a check of the Build", IMPORT_SECONDS, []) as process:
                process.ask(Prove(code))
        except NotMeasuredError:
            return False
        return True

    def settle(self) -> None:
        """Wait for the import. If it fails, the first case will say so."""
        with contextlib.suppress(FailedError):
            self._await_import()

    def close(self) -> None:
        with self._kept:
            self._halt()

    def _halt(self) -> None:
        running = self._running
        self._running = None
        if running:
            running.close()

    @contextlib.contextmanager
    def case(
        self,
        case: Case,
        *,
        conditions: Sequence[Condition] = (),
        profiled: Profiled | None = None,
        records: Path | None = None,
        probes: Path | None = None,
        timeout: float = math.inf,
        scale: int = 1,
    ) -> Iterator[CaseProcess]:
        """A process for one case, in an empty folder. It ends with the block, children and all.

        With a folder for `records`, it is traced. The `timeout` can only shorten the case's own.
        """
        self._require_runnable(case)
        request = dataclasses.replace(
            self._opening(case),
            conditions=conditions,
            profiled=profiled,
            records=str(records or ""),
            probes=str(probes or ""),
            scale=scale,
            most_bytes=min(LARGE_BYTES, psutil.virtual_memory().total // LARGE_PROCESSES),
        )
        timeout = min(timeout, self.context.timeout(case))
        with self._opened(case, request, timeout, self._cache(case)) as process:
            yield process

    def _require_runnable(self, case: Case) -> None:
        if case.error:
            error = FailedError(f"its module fails to import: {cause_in(case.error)}")
            error.output = case.error
            raise error
        if case.cuda_skip and self.context.project.settings.device == "cuda":
            raise SkippedError(case.cuda_skip)
        if case.compiles and case.set != OWN and self.build.runtime.of_the_past:
            raise SkippedError("API absent: a TorchRL this old does not support torch.compile")

    def _opening(self, case: Case) -> Open:
        attributes = dict(self.context.attributes)
        cpus = attributes.pop("cpu_affinity", None) or ()
        if cpus and not SYSTEM.linux:
            raise Error("Processes cannot be pinned on this system. Leave out --cpu-affinity.")
        environ = self.build.runtime.environ() | self.context.variables | self.build.variables()
        if case.set == OWN and (packages := self.context.environment.test_packages):
            environ["PYTHONPATH"] = str(packages)
        return Open(
            case.spec,
            folder="",
            attributes=attributes,
            cpus=cpus,
            plain_environ=environ,
            multiprocess=case.multiprocess,
            compiles=case.compiles,
            may_fork=SYSTEM.forks and not self.context.import_each_time,
            driver=os.getpid(),
        )

    @contextlib.contextmanager
    def _opened(
        self, case: Case, request: Open, timeout: float, folder: Path | None
    ) -> Iterator[CaseProcess]:
        """It works in the `folder`, or else in an empty one."""
        with self.process(case.name, timeout, modules_of([case])) as process:
            (empty := process.folder / "work").mkdir()
            process.ask(dataclasses.replace(request, folder=str(folder or empty)))
            yield process

    def _cache(self, case: Case) -> Path | None:
        """The folder in which the case's `setup_cache` has run, if it has one."""
        key = case.benchmark.get("setup_cache_key")
        if key and key not in self._setup_caches:
            folder = self._kept.enter_context(self.context.project.cache.scratch())
            timeout = self.context.setup_cache_timeout(case)
            with self._opened(case, self._opening(case), timeout, folder) as process:
                process.ask(MakeCache())
            self._setup_caches[key] = folder
        return self._setup_caches[key] if key else None

    @contextlib.contextmanager
    def process(self, name: str, timeout: float, modules: Sequence[str]) -> Iterator[CaseProcess]:
        """One that has imported the modules, and has not been given a case."""
        process = self._fork(name, timeout)
        try:
            if not SYSTEM.forks:
                process.load(Import(modules, str(process.folder)), IMPORT_SECONDS)
            yield process
        finally:
            process.close()
            shutil.rmtree(process.folder, ignore_errors=True)
            # A case that skips has run next to nothing, so its server is as good as new.
            if self.context.import_each_time and not isinstance(process.failure, SkippedError):
                self._halt()
                self.zygote.close()

    def _fork(self, name: str, timeout: float) -> CaseProcess:
        self._await_import()
        ours, theirs = socket.socketpair()
        reading, writing = os.pipe()
        try:
            self._control.post(request := ForkCase())
            self._control.post_descriptors(theirs.fileno(), writing)
            pid = self._reply_to(request, REPLY_SECONDS).pid
        except (OSError, EOFError):
            ours.close()
            os.close(reading)
            self._halt()
            raise KilledError("its fork server died") from None
        finally:
            theirs.close()
            os.close(writing)
        cores.pin(pid, cores.allowed())
        channel, folder = Channel(ours.detach()), Path(tempfile.mkdtemp(dir=self._folder))
        return CaseProcess(name, pid, channel, reading, timeout, self.build, folder, self._end_case)

    def _await_import(self) -> None:
        if not self._import_failure and not (self._running and self._imported):
            self.start()
            try:
                self._pid = self._reply_to(self._birth, IMPORT_SECONDS).pid
                cores.pin(self._pid, cores.allowed())
                self._reply_to(self._import, IMPORT_SECONDS)
                self._imported = True
            except TimeoutError:
                reason = f"importing TorchRL and the suite took over {IMPORT_SECONDS} s"
                self._import_failure = TimedOutError(reason)
            except (OSError, EOFError):
                born = self._pid or self._status is not None
                path = self._folder / "server.log" if born else self.zygote.log
                status = self._status if born else self.zygote.status()
                log = path.read_text("utf-8", "replace")
                cause = f"it {ending(status)}" if status else cause_in(log)
                reason = f"importing TorchRL and the suite failed: {cause}"
                self._import_failure = failure(reason, self.build, status)
        if self._import_failure:
            self._halt()
            raise self._import_failure

    def _end_case(self) -> int | None:
        """Have the server end whatever is left of the case. Returns the case's exit code."""
        if not self._running:
            return None
        try:
            self._control.post(request := EndCase())
            status = self._reply_to(request, REPLY_SECONDS)
        except (OSError, EOFError):
            self._halt()
            return None
        return status

    def _reply_to(self, request: Message[Reply], seconds: float) -> Reply:
        until = clock.now() + seconds
        while not self._control.poll(TICK_SECONDS):
            checkpoint()
            if clock.now() >= until:
                raise TimeoutError
        reply = self._control.take()
        if isinstance(reply, Died):
            self._status = reply.status
            raise EOFError
        return cast(Reply, reply)

    def _stop(self) -> None:
        with self._control, contextlib.suppress(OSError, EOFError):
            try:
                if not self._pid and self._control.poll():
                    self._pid = self._reply_to(self._birth, 0).pid
                self._control.hang_up()  # at which a server that is listening cleans up and exits
                while self._imported and self._status is None:
                    self._reply_to(EndCase(), REPLY_SECONDS)
            finally:
                if self._pid and self._status is None:
                    signal_group(self._pid)
