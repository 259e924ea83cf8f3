"""The driver's handle on a fork server, which imports one Build and runs one case at a time."""

import contextlib
import getpass
import os
import secrets
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..builds.builder import Build
from ..project.environment import Environment
from ..project.layout import shell_safe
from ..project.project import Project
from ..suite.cases import PYTEST, Case
from ..support.clock import clock
from ..support.processes import cause_in, signal_group
from ..worker.channel import Channel
from .outcomes import FailedError, KilledError, TimedOutError
from .process import CaseProcess, ending, failure

WORKER = "_torchrl_asv_worker"
IMPORT_SECONDS = 300
REPLY_SECONDS = 30
MEGABYTE = 2**20
VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONFAULTHANDLER": "1",
    # glibc moves these as a process runs, which makes identical code up to 15% faster or slower.
    "MALLOC_TRIM_THRESHOLD_": str(1024 * MEGABYTE),
    "MALLOC_MMAP_THRESHOLD_": str(32 * MEGABYTE),  # the most that it accepts
    "MALLOC_TOP_PAD_": str(64 * MEGABYTE),
}


@dataclass(frozen=True)
class Launch:
    """What all the servers of a run have in common."""

    environment: Environment
    # asv's `-a`: benchmark attributes, `timeout` and `cpu_affinity`.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # asv's `--launch-method`.
    method: str | None = None

    @property
    def project(self) -> Project:
        return self.environment.project

    @property
    def import_each_time(self) -> bool:
        return (self.method or self.project.conf.launch_method) == "spawn"

    def timeout(self, case: Case) -> float:
        asked = max(self.attributes.get("timeout", 0), self.project.settings.timeout or 0)
        return asked or case.benchmark.get("timeout") or self.project.conf.default_benchmark_timeout


def fresh_seed() -> int:
    """A hash seed that favours one side would otherwise do so in every run."""
    return secrets.randbelow(2**31) + 1


class Server:
    """It starts when first needed, and again after it dies."""

    def __init__(self, launch: Launch, build: Build, cases: Sequence[Case], hash_seed: int = 0):
        self.launch = launch
        self.build = build
        self._modules = list(dict.fromkeys(case.module for case in cases if not case.error))
        self._paths = sorted({Path(path) for case in cases for path in case.paths})
        self._hash_seed = hash_seed or fresh_seed()
        self._running: contextlib.ExitStack | None = None
        self._kept = contextlib.ExitStack()
        self._setup_caches: dict[str, Path] = {}
        self._imported = False
        self._import_failure: FailedError | None = None

    @property
    def started(self) -> bool:
        return self._running is not None

    def start(self) -> None:
        """Begin importing, without waiting for it."""
        if self._running:
            return
        with contextlib.ExitStack() as stack:
            self._folder = stack.enter_context(self.launch.project.cache.scratch())
            # Sockets go here, and their paths must be short.
            temporary = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            compiled = shell_safe(self.launch.project.cache.workspace("inductor"))
            # Inductor keeps its precompiled headers here, wherever its cache is.
            Path(temporary, f"torchinductor_{_user()}").symlink_to(compiled)
            places = {"TMPDIR": temporary, "TORCHINDUCTOR_CACHE_DIR": str(compiled)}
            python = shell_safe(self.build.runtime.folder) / "bin" / "python"
            ours, theirs = socket.socketpair()
            with theirs, (self._folder / "server.log").open("wb") as log:
                self._process = subprocess.Popen(
                    [python, "-P", "-m", WORKER, str(theirs.fileno())],
                    cwd=tempfile.mkdtemp(dir=self._folder),
                    env=self._environ() | places,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            self._control = Channel(ours.detach())
            stack.callback(self._stop)
            self._control.post(modules=self._modules)
            self._running, self._imported = stack.pop_all(), False

    def settle(self) -> None:
        """Wait for the import. If it fails, the first case will say so."""
        with contextlib.suppress(FailedError):
            self._await_import()

    def close(self) -> None:
        with self._kept:
            self._halt()

    def _halt(self) -> None:
        running, self._running = self._running, None
        if running:
            running.close()

    @contextlib.contextmanager
    def case(
        self, case: Case, folder: Path | None = None, records: Path | None = None
    ) -> Iterator[CaseProcess]:
        """A process for one case, in an empty folder. It ends with the block, children and all.

        With a folder for `records`, it is traced.
        """
        if case.error:
            error = FailedError(f"its module fails to import: {cause_in(case.error)}")
            error.output = case.error
            raise error
        attributes = dict(self.launch.attributes)
        cpus = attributes.pop("cpu_affinity", None)
        process = self._fork(self.launch.timeout(case))
        empty = tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True)
        try:
            process.ask(
                "choose",
                module=case.module,
                name=case.name,
                attributes=attributes,
                folder=str(folder or empty.name),
                cpus=cpus,
                test=self._test(case),
                eager=bool(records) and case.compiles,
                records=records and str(records),
                fork_workers=case.multiprocess and not self.launch.import_each_time,
            )
            yield process
        finally:
            process.close()
            empty.cleanup()

    def _test(self, case: Case) -> dict[str, Any] | None:
        if case.module != PYTEST:
            return None
        older = case.version != self.build.commit.hash
        return {"root": case.benchmark["root"], "node": case.name.partition(":")[2], "older": older}

    def setup_cache(self, case: Case) -> Path | None:
        """The folder in which the case's `setup_cache` has run, if it has one."""
        key = case.benchmark.get("setup_cache_key")
        if key and key not in self._setup_caches:
            folder = self._kept.enter_context(self.launch.project.cache.scratch())
            with self.case(case, folder=folder) as process:
                process.ask("make_cache")
            self._setup_caches[key] = folder
        return self._setup_caches[key] if key else None

    def _fork(self, timeout: float) -> CaseProcess:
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
        return CaseProcess(
            pid, Channel(ours.detach()), reading, timeout, self.build, self._end_case
        )

    def _await_import(self) -> None:
        if not self._import_failure and not (self._running and self._imported):
            self.start()
            try:
                self._reply(IMPORT_SECONDS)
                self._imported = True
            except TimeoutError:
                reason = f"importing TorchRL and the suite took over {IMPORT_SECONDS} s"
                self._import_failure = TimedOutError(reason)
            except (OSError, EOFError):
                self._imported = True  # so that its own exit is awaited
                log = (self._folder / "server.log").read_text("utf-8", "replace")
                self._halt()
                status = self._process.returncode
                cause = f"it {ending(status)}" if status else cause_in(log)
                reason = f"importing TorchRL and the suite failed: {cause}"
                self._import_failure = failure(reason, self.build, status)
        if self._import_failure:
            self._halt()
            raise self._import_failure

    def _end_case(self) -> int | None:
        """Have the server end whatever is left of the case. Returns the case's exit code."""
        try:
            self._control.post()
            status = self._reply(REPLY_SECONDS)["status"]
        except (OSError, EOFError):
            self._halt()
            return None
        if self.launch.import_each_time:
            self._halt()
        return status

    def _reply(self, seconds: float) -> dict[str, Any]:
        until = clock.now() + seconds
        while not self._control.poll(max(0, until - clock.now())):
            if clock.now() >= until:
                raise TimeoutError
        return self._control.take()

    def _stop(self) -> None:
        self._control.close()  # at which a server that is listening cleans up and exits
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(REPLY_SECONDS if self._imported else 0)
        signal_group(self._process.pid)
        self._process.wait()

    def _environ(self) -> dict[str, str]:
        # Links expose the suite and the worker without their neighbours, which may shadow a Build.
        path = self._folder / "path"
        path.mkdir()
        packages = [folder for folder in self._paths if (folder / "__init__.py").exists()]
        for package in (self.launch.project.suite_folder, *packages):
            (path / package.name).symlink_to(package)
        folders = [path, *(folder for folder in self._paths if folder not in packages)]
        (path / WORKER).symlink_to(Path(__file__).parents[1] / "worker")
        return {
            **self.build.runtime.environ(),
            **VARIABLES,
            **self.launch.environment.variables,
            **self.build.variables(),
            "ASV_COMMIT": self.build.commit.hash,
            "PYTHONHASHSEED": str(self._hash_seed),
            "PYTHONPATH": os.pathsep.join(map(str, folders)),
        }


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid_{os.getuid()}"
