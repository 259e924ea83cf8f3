"""The driver's handle on a zygote, which imports torch and tensordict for a round's servers."""

import contextlib
import getpass
import os
import secrets
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..builds import guard
from ..builds.builder import Build
from ..project.layout import shell_safe
from ..suite.cases import OWN, Case
from ..support.processes import signal_group
from ..support.scratch import temporary_folder
from ..worker import protocol
from ..worker.channel import Channel
from .context import RunContext

WORKER = "_torchrl_asv_worker"
MEGABYTE = 2**20
VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Some tensordicts ask for CUDA on import, after which a forked process could not use it.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONFAULTHANDLER": "1",
    # glibc moves these as a process runs, which makes identical code up to 15% faster or slower.
    "MALLOC_TRIM_THRESHOLD_": str(1024 * MEGABYTE),
    "MALLOC_MMAP_THRESHOLD_": str(32 * MEGABYTE),  # the most that it accepts
    "MALLOC_TOP_PAD_": str(64 * MEGABYTE),
}


def fresh_seed() -> int:
    """A hash seed that favours one side would otherwise do so in every run."""
    return secrets.randbelow(2**31) + 1


@dataclass(frozen=True)
class Preload:
    """Servers can share a zygote when this is equal."""

    python: Path
    tensordict: Path
    # The top packages of the cases, and what else they need on the path.
    packages: tuple[str, ...]
    paths: tuple[Path, ...]
    hash_seed: int

    @classmethod
    def of(
        cls, context: RunContext, build: Build, cases: Iterable[Case], hash_seed: int
    ) -> "Preload":
        cases = [case for case in cases if case.module]
        packages = {case.module.partition(".")[0] for case in cases if not case.error}
        paths = {Path(path) for case in cases for path in case.paths}
        if any(case.set == OWN for case in cases) and context.environment.test_packages:
            paths.add(context.environment.test_packages)
        python = shell_safe(build.runtime.folder) / "bin" / "python"
        return cls(
            python, build.tensordict_folder, (*sorted(packages),), (*sorted(paths),), hash_seed
        )


class Zygote:
    """It starts when first needed, and again after it dies. Any thread may use it."""

    def __init__(self, context: RunContext, build: Build, preload: Preload) -> None:
        self._context = context
        self._runtime = build.runtime
        self.preload = preload
        self._process: subprocess.Popen[bytes] | None = None
        self._stack = contextlib.ExitStack()
        self._lock = threading.RLock()

    def start(self) -> None:
        """Begin importing, without waiting for it."""
        with self._lock:
            if self._process and self._process.poll() is None:
                return
            folder = self._stack.enter_context(self._context.project.cache.scratch())
            environ = self._environ(folder / "path") | self._stack.enter_context(self.places())
            ours, theirs = socket.socketpair()
            self.log = folder / "zygote.log"
            with theirs, self.log.open("wb") as log:
                self._process = subprocess.Popen(
                    [self.preload.python, "-P", "-m", WORKER, "zygote", str(theirs.fileno())],
                    cwd=tempfile.mkdtemp(dir=folder),
                    env=environ,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            self._control = self._stack.enter_context(Channel(ours.detach()))
            self._stack.callback(self._process.wait)
            self._stack.callback(signal_group, self._process.pid)
            self._control.post(protocol.Preload(self.preload.packages))

    def fork(self, request: protocol.ForkServer, log: Path) -> Channel:
        """The channel of a new server. It answers once the zygote has finished its imports."""
        ours, theirs = socket.socketpair()
        with self._lock, theirs, log.open("ab") as output:
            self.start()
            with contextlib.suppress(OSError):  # the channel's end reports its death
                self._control.post(request)
                self._control.post_descriptors(theirs.fileno(), output.fileno())
        return Channel(ours.detach())

    def status(self) -> int | None:
        """Its exit code, if it has just died."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._process.wait(1) if self._process else None
        return None

    def close(self) -> None:
        with self._lock:
            self._process = None
            self._stack.close()

    @contextlib.contextmanager
    def places(self) -> Iterator[dict[str, str]]:
        """The variables that give a process a temporary folder of its own."""
        # Sockets go here, and their paths must be short.
        with temporary_folder() as temporary:
            compiled = shell_safe(self._context.project.cache.workspace("inductor"))
            # Inductor keeps its precompiled headers here, wherever its cache is.
            Path(temporary, f"torchinductor_{_user()}").symlink_to(compiled)
            yield {"TMPDIR": str(temporary), "TORCHINDUCTOR_CACHE_DIR": str(compiled)}

    def _environ(self, path: Path) -> dict[str, str]:
        # Links expose the suite and the worker without their neighbours, which may shadow a Build.
        path.mkdir()
        project, paths = self._context.project, self.preload.paths
        packages = [folder for folder in paths if (folder / "__init__.py").exists()]
        for package in (project.suite_folder, *packages):
            (path / package.name).symlink_to(package)
        folders = [path, *(folder for folder in paths if folder not in packages)]
        (path / WORKER).symlink_to(Path(__file__).parents[1] / "worker")
        return {
            **self._runtime.environ(),
            **VARIABLES,
            **self._context.variables,
            guard.VARIABLES["tensordict"]: str(self.preload.tensordict),
            "PYTHONHASHSEED": str(self.preload.hash_seed),
            "PYTHONPATH": os.pathsep.join(map(str, folders)),
        }


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid_{os.getuid()}"
