"""The driver's handle on a fork server, which imports one Build and runs one case at a time."""

import contextlib
import os
import socket
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..builds.builder import Build
from ..stats.measures import Measure
from ..suite.cases import OWN, PYTEST, SCRIPT, Case
from ..support.clock import clock
from ..support.errors import Error
from ..support.processes import cause_in, signal_group
from ..support.threads import TICK_SECONDS, checkpoint
from ..worker.channel import Channel
from ..worker.system import SYSTEM
from . import cores
from .context import RunContext
from .outcomes import FailedError, KilledError, NotMeasuredError, SkippedError, TimedOutError
from .process import CaseProcess, ending, failure
from .zygote import Preload, Zygote, fresh_seed

IMPORT_SECONDS = 300
REPLY_SECONDS = 30
# How long after its last line a script's threads and processes may live.
SCRIPT_GRACE_SECONDS = 10
# How the process of a measure differs from one that times a loop.
CONDITIONS: dict[Measure | None, list[str]] = {
    Measure.SETUP: ["full heap"],
    Measure.FULL_HEAP: ["full heap"],
    Measure.MEMORY: ["full heap"],
    Measure.THREADS: ["users' threads"],
    Measure.GRAPH_BREAKS: ["no compiler"],
    Measure.RECOMPILES: ["no compiler"],
}


def modules_of(cases: Sequence[Case]) -> list[str]:
    """What a server imports for them."""
    return list(dict.fromkeys(c.module for c in cases if not c.error and c.module != SCRIPT))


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
            self._control = self.zygote.fork(variables, self._folder / "server.log")
            stack.callback(self._stop)
            with contextlib.suppress(OSError):  # the wait for its import reports its death
                self._control.post(modules=self.modules, folder=tempfile.mkdtemp(dir=self._folder))
            self._running = stack.pop_all()

    def runs(self, code: str) -> bool:
        """Whether the code runs without error in a process of this server."""
        try:
            with contextlib.closing(self._fork("a check of the Build", IMPORT_SECONDS)) as process:
                process.ask("prove", code=code)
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
        folder: Path | None = None,
        records: Path | None = None,
        timeout: float | None = None,
        profiled: bool = False,
    ) -> Iterator[CaseProcess]:
        """A process for one case, in an empty folder. It ends with the block, children and all.

        With a folder for `records`, it is traced. If `profiled`, py-spy may read it.
        """
        if case.error:
            error = FailedError(f"its module fails to import: {cause_in(case.error)}")
            error.output = case.error
            raise error
        if case.cuda_skip and self.context.project.settings.device == "cuda":
            raise SkippedError(case.cuda_skip)
        if case.compiles and case.set != OWN and self.build.runtime.of_the_past:
            raise SkippedError("API absent: a TorchRL this old does not support torch.compile")
        attributes = dict(self.context.attributes)
        cpus = attributes.pop("cpu_affinity", None)
        if cpus and not SYSTEM.linux:
            raise Error("Processes cannot be pinned on this system. Leave out --cpu-affinity.")
        process = self._fork(case.name, timeout or self.context.timeout(case))
        empty = tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True)
        try:
            place = {"folder": str(folder or empty.name), "cpus": cpus}
            if profiled:
                process.ask("admit_profiler", driver=os.getpid())
            if profiled and case.measure == Measure.SETUP:
                process.ask("profile_setup")
            if case.module == SCRIPT:
                process.ask("choose_script", **place, **self._script(case))
            else:
                if not SYSTEM.forks:
                    process.load(case.module, IMPORT_SECONDS)
                process.ask("choose", overrides=attributes, **place, **self._choice(case, records))
            yield process
        finally:
            process.close()
            empty.cleanup()
            # A case that skips has run next to nothing, so its server is as good as new.
            if self.context.import_each_time and not isinstance(process.failure, SkippedError):
                self._halt()
                self.zygote.close()

    def _choice(self, case: Case, records: Path | None) -> dict[str, Any]:
        has_workers = case.multiprocess or case.module == PYTEST
        return {
            "module": case.module,
            "name": case.name,
            "test": self._test(case),
            "compiles": case.compiles,
            "conditions": CONDITIONS.get(case.measure, []),
            "eager": bool(records) and case.compiles,
            "records": records and str(records),
            "fork_workers": has_workers and SYSTEM.forks and not self.context.import_each_time,
        }

    def _script(self, case: Case) -> dict[str, Any]:
        environ = self.build.runtime.environ() | self.context.variables | self.build.variables()
        if packages := self.context.environment.test_packages:
            environ["PYTHONPATH"] = str(packages)
        older = case.benchmark["commit"] != self.build.commit.hash
        facts = {"environ": environ, "older": older, "grace_seconds": SCRIPT_GRACE_SECONDS}
        return case.benchmark["script"] | facts

    def _test(self, case: Case) -> dict[str, Any] | None:
        if case.module != PYTEST:
            return None
        older = case.version != self.build.commit.hash
        return {"root": case.benchmark["root"], "node": case.name.partition(":")[2], "older": older}

    def setup_cache(self, case: Case) -> Path | None:
        """The folder in which the case's `setup_cache` has run, if it has one."""
        key = case.benchmark.get("setup_cache_key")
        if key and key not in self._setup_caches:
            folder = self._kept.enter_context(self.context.project.cache.scratch())
            with self.case(case, folder, timeout=self.context.setup_cache_timeout(case)) as process:
                process.ask("make_cache")
            self._setup_caches[key] = folder
        return self._setup_caches[key] if key else None

    def _fork(self, name: str, timeout: float) -> CaseProcess:
        self._await_import()
        ours, theirs = socket.socketpair()
        reading, writing = os.pipe()
        try:
            self._control.post()
            self._control.post_descriptor(theirs.fileno())
            self._control.post_descriptor(writing)
            pid = self._reply(REPLY_SECONDS)["pid"]
        except (OSError, EOFError):
            ours.close()
            os.close(reading)
            self._halt()
            raise KilledError("its fork server died") from None
        finally:
            theirs.close()
            os.close(writing)
        cores.pin(pid, cores.allowed())
        return CaseProcess(
            name, pid, Channel(ours.detach()), reading, timeout, self.build, self._end_case
        )

    def _await_import(self) -> None:
        if not self._import_failure and not (self._running and self._imported):
            self.start()
            try:
                self._pid = self._reply(IMPORT_SECONDS)["pid"]
                cores.pin(self._pid, cores.allowed())
                self._reply(IMPORT_SECONDS)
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
            self._control.post()
            status = self._reply(REPLY_SECONDS)["status"]
        except (OSError, EOFError):
            self._halt()
            return None
        return status

    def _reply(self, seconds: float) -> dict[str, Any]:
        until = clock.now() + seconds
        while not self._control.poll(TICK_SECONDS):
            checkpoint()
            if clock.now() >= until:
                raise TimeoutError
        reply = self._control.take()
        if "died" in reply:  # from its zygote
            self._status = reply["died"]
            raise EOFError
        return reply

    def _stop(self) -> None:
        with self._control, contextlib.suppress(OSError, EOFError):
            try:
                if not self._pid and self._control.poll():
                    self._pid = self._reply(0)["pid"]
                self._control.hang_up()  # at which a server that is listening cleans up and exits
                while self._imported and self._status is None:
                    self._reply(REPLY_SECONDS)
            finally:
                if self._pid and self._status is None:
                    signal_group(self._pid)
