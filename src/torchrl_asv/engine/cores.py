"""The cores and the memory that a run may use, within the limits of its machine or container."""

import contextlib
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import psutil

from ..worker import system

# The logical processors of one physical core, or of several.
Cpus = frozenset[int]

SYSTEM = Path("/sys")
OWN_GROUPS = Path("/proc/self/cgroup")
JOB_BYTES = 3 * 2**29
# One driver serves all jobs. With more, they would wait for it.
MOST_AUTOMATIC_JOBS = 8
BUSY_PERCENT, WATCH_SECONDS = 60, 0.15


def allowed() -> Cpus:
    """Empty where processes cannot be pinned."""
    return frozenset(os.sched_getaffinity(0)) if system.SYSTEM.linux else frozenset()


def pin(pid: int, cpus: Collection[int]) -> None:
    """A `pid` of 0 is the calling thread."""
    if cpus:
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(pid, cpus)


def usable(jobs: int | None) -> list[Cpus]:
    """A physical core for each job, the quietest first. None is as many as are free."""
    if not (ours := allowed()):
        return [ours]
    busy = dict(enumerate(psutil.cpu_percent(WATCH_SECONDS, percpu=True)))
    load = {core: sum(busy.get(cpu, 0) for cpu in core) for core in set(map(_siblings, ours))}
    cores = sorted(load, key=lambda core: (load[core], -max(core)))
    free = min(sum(load[core] < BUSY_PERCENT for core in cores), MOST_AUTOMATIC_JOBS)
    most = min(jobs or free, *cpu_quotas(), free_bytes() // JOB_BYTES)
    return [core & ours for core in cores[: max(1, int(most))]]


def cpu_quotas() -> Iterator[float]:
    """In cores, for each control group that we are in."""
    for group in _groups("cpu"):
        words = _read(group / "cpu.max").split()
        words = words or [_read(group / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        if words[0].isdecimal():
            yield int(words[0]) / int(words[1])


def free_bytes() -> int:
    """Files that the kernel only caches count as free."""
    free = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        if (limit := _read(group / "memory.max", group / "memory.limit_in_bytes")).isdecimal():
            facts = dict(map(str.split, _read(group / "memory.stat").splitlines()))
            free.append(int(limit) - int(facts.get("anon") or facts.get("total_rss") or 0))
    return min(free)


def _groups(controller: str) -> Sequence[Path]:
    """Our control group of either version, and those above it."""
    found: list[Path] = []
    for _, controllers, path in (line.split(":", 2) for line in _read(OWN_GROUPS).splitlines()):
        if not controllers or controller in controllers.split(","):
            root = SYSTEM / "fs/cgroup" / controllers
            own = Path(path.lstrip("/"))
            found += [root / folder for folder in (own, *own.parents)]
    return found


def _siblings(cpu: int) -> Cpus:
    listed = _read(SYSTEM / f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    spans = (part.split("-") for part in (listed or str(cpu)).split(","))
    return frozenset(n for span in spans for n in range(int(span[0]), int(span[-1]) + 1))


def _read(*paths: Path) -> str:
    """The first that exists."""
    for path in paths:
        with contextlib.suppress(OSError):
            return path.read_text().strip()
    return ""
