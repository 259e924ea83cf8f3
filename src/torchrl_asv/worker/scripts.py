"""A script as a case. It runs in a Python of its own, and this process watches it."""

import contextlib
import dataclasses
import hashlib
import math
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Any

import psutil
from asv_runner.benchmarks.mark import SkipNotImplemented

from . import ptracer
from .children import adopt_orphans
from .meter import peak_bytes
from .origins import origins
from .script_main import Notes
from .serving import ABSENT, UnusableError

START = f"""
import sys
sys.path.append(sys.argv[1])
from {__package__}.script_main import Runner
sys.path.pop()
Runner(*sys.argv[2:4]).run(sys.argv[4:])
"""
# The rest of this process's variables are those that make timing quiet, and unlike a user's.
INHERITED = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "PYTHONHASHSEED", "ASV_COMMIT")
INHERITED_IF_PROFILED = (ptracer.DRIVER, ptracer.SCRIPT)
WATCH_SECONDS = 0.25
KEPT_OUTPUT_BYTES = 2**24
COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


@dataclasses.dataclass
class Script:
    """It answers the driver as a case does that gives one value."""

    folder: str
    # Head's files, and those of the checkout that go with them, by their place in the copy.
    tree: str
    added: dict[str, str]
    # The path, within the copy or absolute, and the arguments.
    words: list[str]
    checksum: str
    # The regular expression of its own figure, if it has one.
    figure: str
    environ: dict[str, str]
    cpus: list[int] | None
    # Whether this Build is older than the script.
    older: bool
    # How long after its last line any of its threads and processes may live.
    grace_seconds: float
    package = ""

    def __post_init__(self) -> None:
        self._work: Path | None = None
        self._value: float | None = None
        self._costs: dict[str, float] = {}

    def setup(self) -> dict[str, Any]:
        adopt_orphans()
        if self.cpus:
            os.sched_setaffinity(0, self.cpus)
        self._work = self._fresh_copy()
        return {"origins": origins(), "concurrent": True, "timing": None}

    def value(self) -> dict[str, float]:
        if self._value is None:
            run = self._run()
            self._value = _figure(self.figure, run.output) if self.figure else run.seconds
            self._costs = run.costs()
            if self.figure:  # it may work for a fixed time, or leave some of its work out
                del self._costs["cpu"]
        return {"value": self._value}

    def costs(self) -> dict[str, Any]:
        return {"values": self._costs, "witnesses": {}}

    def profile_calls(self, calls: int) -> None:
        self._profile_file = Path(self.folder, "profile")
        if not (summary := self._run(str(self._profile_file)).notes.profile):
            raise UnusableError("it ends without Python's exit, so its profile is lost")
        self._summary = summary

    def sample_calls(self, calls: int) -> None:
        self._run()

    def save_profile(self, path: str) -> None:
        shutil.copyfile(self._profile_file, path)

    def profile_summary(self, count: bool) -> dict[str, Any]:
        return self._summary | {"operations": None}

    def teardown(self) -> None:
        """The driver deletes the folder."""

    def _fresh_copy(self) -> Path:
        copy = Path(tempfile.mkdtemp(dir=self.folder), "tree")
        shutil.copytree(self.tree, copy, symlinks=True)
        for place, source in self.added.items():
            (copy / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy / place)
        return copy

    def _run(self, profile_file: str = "") -> "Run":
        work = self._work or self._fresh_copy()
        self._work = None
        if hashlib.sha256((work / self.words[0]).read_bytes()).hexdigest() != self.checksum:
            raise UnusableError("it was edited while it was being measured. Run the command again")
        inherited = {name: os.environ[name] for name in INHERITED}
        inherited |= {name: os.environ[name] for name in INHERITED_IF_PROFILED & os.environ.keys()}
        run = Run(work, self.words, self.environ | inherited, profile_file)
        left = run.finish(self.grace_seconds)
        error = run.notes.error
        if self.older and ABSENT.match(error):
            raise SkipNotImplemented(f"API absent: {error}")
        if error:
            raise UnusableError(error)
        if run.status:
            last_line = run.output.strip().rpartition("\n")[2][:200]
            how = f"by signal {-run.status}" if run.status < 0 else f"with status {run.status}"
            raise UnusableError(f"it ended {how}{last_line and ': '}{last_line}")
        if left:
            raise UnusableError(
                f"it leaves {left} running {self.grace_seconds:g} s after its last line."
                " Join or shut down its workers"
            )
        return run


class Run:
    """One run of a script."""

    def __init__(
        self, work: Path, words: list[str], environ: dict[str, str], profile_file: str
    ) -> None:
        self.notes = Notes()
        # None if it had to be killed.
        self.status: int | None = None
        self._notes_file = work.with_name("notes.json")
        self._output = bytearray()
        self._worker_peaks: dict[int, int] = {}
        self._cpu = -_children_cpu()
        self._gone = 0.0
        ours = [str(Path(__file__).parents[1]), str(self._notes_file), profile_file]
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
        return COLOUR.sub("", self._output.decode(errors="replace")).replace("\r", "\n")

    @property
    def seconds(self) -> float:
        return (self.notes.exited or self._gone) - self.notes.started - self.notes.untimed_seconds

    def costs(self) -> dict[str, float]:
        notes = self.notes
        found = {"cpu": max(0, self._cpu - notes.untimed_cpu)}
        found["import"] = max(0, notes.untimed_seconds - notes.torch_seconds)
        if notes.peak_bytes:
            own = max(0, notes.peak_bytes - notes.untimed_bytes)
            found["memory"] = own + sum(self._worker_peaks.values())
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


def _figure(regex: str, output: str) -> float:
    texts = [found[1] for found in re.finditer(regex, output, re.MULTILINE) if found[1]]
    if not texts:
        raise UnusableError(f"it printed no figure: nothing matches {regex}")
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(THOUSANDS.sub("", texts[-1]))):
            return number
    raise UnusableError(f"its figure is {texts[-1][:100]!r}, which is not a number")
