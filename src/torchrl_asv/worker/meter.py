"""What a case's process pays beside its loop's time. It reads the kernel's own counters."""

import contextlib
import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil
from asv_runner.benchmarks._maxrss import get_maxrss

from . import devices
from .protocol import Costs, Measure
from .system import SYSTEM
from .witnesses import WITNESSES

SCHEDSTAT_BYTES = 128


def core_waits() -> float:
    """The seconds for which this thread has been ready to run while others had its core."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as file:
            return int(file.read(SCHEDSTAT_BYTES).split()[1]) / 1e9
    except OSError:
        return 0


class Stopwatch:
    """Adds up the time of blocks, less their waits for a core, which other work causes."""

    def __init__(self) -> None:
        self.seconds = 0.0

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        started = time.perf_counter() - core_waits()
        yield
        self.seconds += max(0, time.perf_counter() - core_waits() - started)


# Of importing TorchRL and the suite, after torch and tensordict. Cases inherit it.
IMPORTING = Stopwatch()


class Meter:
    def __init__(self) -> None:
        self.setup = Stopwatch()
        self._imports = WITNESSES.imports.copy()
        self._imports_collected = WITNESSES.collections.copy()
        self._setup_collected = Counter[str]()
        # Each timed slice's calls, and this process's CPU time in it.
        self._slices: list[tuple[int, float]] = []
        self._workers_cpu = 0.0
        self._levels: dict[int, int] = {}
        self._device_level = 0
        # The whole process's peak up to the end of `setup`, and whether a `peakmem_` has run since.
        self._setup_peak = 0
        self._peakmem = False

    def after_setup(self, concurrent: bool) -> None:
        self._setup_collected = WITNESSES.collections.copy()
        self._setup_peak = get_maxrss()
        workers = psutil.Process().children(recursive=True) if concurrent else []
        self._workers_cpu = _cpu_beside(workers)
        for process in (psutil.Process(), *workers) if SYSTEM.linux else ():
            with contextlib.suppress(OSError):
                Path(f"/proc/{process.pid}/clear_refs").write_bytes(b"5")  # resets the peak
                self._levels[process.pid] = peak_bytes(process.pid)
        if cuda := devices.cuda():
            cuda.reset_peak_memory_stats()
            self._device_level = cuda.memory_allocated()

    def after_peakmem(self, peak: int) -> int:
        """Returns asv's value, which includes the peak in `setup` that `after_setup` has reset."""
        self._peakmem = True
        return max(peak, self._setup_peak)

    def add_slice(self, calls: int, cpu_seconds: float) -> None:
        self._slices.append((calls, cpu_seconds))

    def read(self, concurrent: bool, with_cpu: bool) -> Costs:
        calls = sum(calls for calls, _ in self._slices)
        found = Costs(calls=calls)
        found.values = {
            Measure.SETUP: self.setup.seconds,
            Measure.IMPORT: IMPORTING.seconds,
            Measure.THREADS: WITNESSES.threads,
        }
        found.signs = {
            "imports": dict(self._imports),
            "late imports": dict(WITNESSES.imports - self._imports),
            "setup collections": dict(self._setup_collected - self._imports_collected),
            "thread setters": dict(WITNESSES.thread_setters),
        }
        workers = psutil.Process().children(recursive=True) if concurrent else []
        if (calls or self._peakmem) and (memory := self._memory(workers)) is not None:
            found.values[Measure.MEMORY] = memory
        if calls:
            collections = WITNESSES.collections - self._setup_collected
            found.signs["collections"] = {name: n / calls for name, n in collections.items()}
        if calls and with_cpu:
            warm = self._slices[1:] or self._slices
            own = sum(seconds for _, seconds in warm) / sum(calls for calls, _ in warm)
            beside = max(0, _cpu_beside(workers) - self._workers_cpu) / calls
            found.values[Measure.CPU] = own + beside
            if workers:
                found.values[Measure.DRIVER_CPU] = own
        return found

    def _memory(self, workers: list[psutil.Process]) -> float | None:
        if cuda := devices.cuda():
            return cuda.max_memory_allocated() - self._device_level
        if not self._levels:
            return None
        total = 0
        for process in (psutil.Process(), *workers):
            with contextlib.suppress(OSError):
                total += max(0, peak_bytes(process.pid) - self._levels.get(process.pid, 0))
        return total


def _cpu_beside(workers: list[psutil.Process]) -> float:
    """The CPU time of the workers, and of the children that have ended."""
    ours = psutil.Process().cpu_times()
    seconds = ours.children_user + ours.children_system
    for worker in workers:
        with contextlib.suppress(psutil.Error):
            seconds += sum(worker.cpu_times()[:4])
    return seconds


def peak_bytes(pid: int) -> int:
    """Without mapped files, such as the code of libraries, which all processes share."""
    if not SYSTEM.linux:
        return 0
    status = Path(f"/proc/{pid}/status").read_bytes()
    sizes = dict(re.findall(rb"(VmHWM|RssFile):\s*(\d+)", status))
    return 1024 * (int(sizes.get(b"VmHWM", 0)) - int(sizes.get(b"RssFile", 0)))
