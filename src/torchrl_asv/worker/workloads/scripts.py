"""A script as a case. It runs in a Python of its own, and this process watches it."""

import contextlib
import hashlib
import math
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

import psutil
from asv_runner.benchmarks.mark import SkipNotImplemented

from .. import figures, probes, ptracer
from ..children import adopt_orphans
from ..colours import uncoloured
from ..errors import ABSENT, UnusableError
from ..meter import peak_bytes
from ..origins import origins
from ..protocol import Costs, Measure, Open, Ready, ScriptSpec, Summarize, Summary, Traced
from ..script_main import Notes, Runner
from .base import Workload, is_older_than

START = f"""
import sys
sys.path.append(sys.argv[1])
from {Runner.__module__} import Runner
sys.path.pop()
Runner(*sys.argv[2:4]).run(sys.argv[4:])
"""
# The rest of this process's variables are those that make timing quiet, and unlike a user's.
INHERITED: tuple[str, ...] = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "PYTHONHASHSEED", "ASV_COMMIT")
INHERITED += (ptracer.DRIVER, ptracer.SCRIPT, probes.FILE)
WATCH_SECONDS = 0.25
KEPT_OUTPUT_BYTES = 2**24


class Script(Workload):
    """It answers the driver as a case does that gives one value."""

    def __init__(self, spec: ScriptSpec, request: Open) -> None:
        super().__init__(request)
        own = spec.on_base
        self._spec = own if own and not is_older_than(own.commit) else spec
        self._work: Path | None = None
        self._value: float | None = None
        self._costs = Costs()
        self._profile_file = Path(request.folder, "profile")

    def host(self, serve: Callable[[Ready], None]) -> None:
        adopt_orphans()
        self._work = self._fresh_copy()
        serve(Ready(origins(), concurrent=True))

    def value(self) -> float:
        if self._value is None:
            run, figure = self._run(), self._spec.figure
            self._value, self.unit = (
                figures.last_in(run.output, figure) if figure else (run.seconds, "")
            )
            self._costs = Costs(run.costs())
            if figure:  # it may work for a fixed time, or leave some of its work out
                del self._costs.values[Measure.CPU]
        return self._value

    def costs(self) -> Costs:
        return self._costs

    def count(self, calls: int) -> None:
        if not (summary := self._run(str(self._profile_file)).notes.profile):
            raise UnusableError("it ends without Python's exit, so its profile is lost")
        self._summary = summary

    def summarize(self, request: Summarize) -> Summary:
        if request.file:
            shutil.copyfile(self._profile_file, request.file)
        return self._summary

    def sample(self, calls: int) -> None:
        self._run()

    def trace(self, calls: int) -> Traced:
        """Only probes show what it runs."""
        self._run()
        return Traced()

    def _fresh_copy(self) -> Path:
        copy = Path(tempfile.mkdtemp(dir=self.request.folder), "tree")
        shutil.copytree(self._spec.tree, copy, symlinks=True)
        for place, source in self._spec.added.items():
            (copy / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy / place)
        return copy

    def _run(self, profile_file: str = "") -> "Run":
        spec, work = self._spec, self._work or self._fresh_copy()
        self._work = None
        if hashlib.sha256((work / spec.words[0]).read_bytes()).hexdigest() != spec.checksum:
            raise UnusableError("it was edited while it was being measured. Run the command again")
        inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
        run = Run(work, spec.words, self.request.plain_environ | inherited, profile_file)
        left = run.finish(spec.grace_seconds)
        error = run.notes.error
        if is_older_than(spec.commit) and ABSENT.match(error):
            raise SkipNotImplemented(f"API absent: {error}")
        if error:
            raise UnusableError(error)
        if run.status:
            last_line = run.output.strip().rpartition("\n")[2][:200]
            how = f"by signal {-run.status}" if run.status < 0 else f"with status {run.status}"
            raise UnusableError(f"it ended {how}{last_line and ': '}{last_line}")
        if left:
            raise UnusableError(
                f"it leaves {left} running {spec.grace_seconds:g} s after its last line."
                " Join or shut down its workers"
            )
        return run


class Run:
    """One run of a script."""

    def __init__(
        self, work: Path, words: Sequence[str], environ: dict[str, str], profile_file: str
    ) -> None:
        self.notes = Notes()
        # None if it had to be killed.
        self.status: int | None = None
        self._notes_file = work.with_name("notes.json")
        self._output = bytearray()
        self._worker_peaks: dict[int, int] = {}
        self._cpu = -_children_cpu()
        self._gone = 0.0
        ours = [str(Path(__file__).parents[2]), str(self._notes_file), profile_file]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", START, *ours, *words],
            cwd=work,
            env=environ | {"PWD": str(work)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    @property
    def output(self) -> str:
        return uncoloured(self._output.decode(errors="replace")).replace("\r", "\n")

    @property
    def seconds(self) -> float:
        return (self.notes.exited or self._gone) - self.notes.started - self.notes.untimed_seconds

    def costs(self) -> dict[Measure, float]:
        notes = self.notes
        found = {Measure.CPU: max(0, self._cpu - notes.untimed_cpu)}
        found[Measure.IMPORT] = max(0, notes.untimed_seconds - notes.torch_seconds)
        if notes.device_bytes is not None:
            found[Measure.MEMORY] = notes.device_bytes
        elif notes.peak_bytes:
            own = max(0, notes.peak_bytes - notes.untimed_bytes)
            found[Measure.MEMORY] = own + sum(self._worker_peaks.values())
        return found

    def finish(self, grace_seconds: float) -> str:
        """Wait for the script, then end all that is left of it. Returns what that was."""
        reader = threading.Thread(target=self._read, args=[self._process.stdout], daemon=True)
        waiter = threading.Thread(target=self._wait, daemon=True)
        reader.start()
        waiter.start()
        deadline = math.inf
        while waiter.is_alive() and time.perf_counter() < deadline:
            waiter.join(WATCH_SECONDS)
            self._watch_workers()
            if ended := Notes.read(self._notes_file).ended:
                deadline = ended + grace_seconds
        stuck = waiter.is_alive()
        self.status = None if stuck else self._process.returncode
        patience = 0 if stuck or self.status else grace_seconds
        _, left = psutil.wait_procs(self._workers(), patience)
        self._cpu += _children_cpu()
        self._process.kill()
        waiter.join()
        while doomed := self._workers():
            for process in doomed:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            psutil.wait_procs(doomed, WATCH_SECONDS)
        reader.join(grace_seconds)
        self.notes = Notes.read(self._notes_file)
        if left:
            return "a process" if len(left) == 1 else f"{len(left)} processes"
        return "a thread" if stuck else ""

    def _workers(self) -> list[psutil.Process]:
        below = psutil.Process().children(recursive=True)
        return [process for process in below if process.pid != self._process.pid]

    def _watch_workers(self) -> None:
        for worker in self._workers():
            with contextlib.suppress(OSError):
                known = self._worker_peaks.get(worker.pid, 0)
                self._worker_peaks[worker.pid] = max(known, peak_bytes(worker.pid))

    def _wait(self) -> None:
        self._process.wait()
        self._gone = time.perf_counter()

    def _read(self, pipe: IO[bytes]) -> None:
        """The driver gets it too, to show what a script printed before it hung."""
        while chunk := os.read(pipe.fileno(), 2**16):
            self._output += chunk
            del self._output[:-KEPT_OUTPUT_BYTES]
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
