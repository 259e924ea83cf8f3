"""Runs a real asv command once, and records what it said, its time and its memory."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from ..engine import cores
from ..support.console import duration
from ..support.errors import Error
from ..support.processes import cause_in, signal_group
from ..support.progress import Progress

WATCH_SECONDS = 5
# It allocates and walks memory, so it competes for caches too, and ends when its parent does.
LOAD = """
import os
parent = os.getppid()
while os.getppid() == parent:
    sum(len(str(number)) for number in sorted(range(500_000), key=hex))
"""
STOCK_ROW = re.compile(r"^\| ([+-]) .*\| (\w[^|]*?) *\|$", re.MULTILINE)


def run(
    project: Path, arguments: Sequence[str], variables: Mapping[str, str], loaded: bool, log: Path
) -> dict[str, Any]:
    record = watch(project, ["continuous", *arguments], variables, loaded, log)
    output = log.read_text(errors="replace")
    report = project / ".asv/reports/latest.json"
    if variables.get("TORCHRL_ASV_STOCK") == "1" and "SIGNIFICANTLY" in output:
        marks = {"+": "slower", "-": "faster"}
        rows = [{"name": name, "verdict": marks[mark]} for mark, name in STOCK_ROW.findall(output)]
        return record | {"cases": rows}
    if report.exists() and (cases := json.loads(report.read_text())["cases"]):
        return record | {"cases": cases}
    raise Error(f"`asv continuous` gave no comparison: {cause_in(output)}\nThe full log is {log}")


def watch(
    project: Path,
    arguments: Sequence[str],
    variables: Mapping[str, str],
    loaded: bool,
    log: Path,
    program: str = "",
) -> dict[str, Any]:
    """Run one of asv's commands. Returns its time, peak memory and exit status."""
    command = [program, *arguments] if program else [sys.executable, "-m", "asv", *arguments]
    started = time.monotonic()
    peak = 0
    progress = Progress()
    with _load(loaded), log.open("wb") as sink, progress:
        process = subprocess.Popen(
            command,
            cwd=project,
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
        try:
            while process.returncode is None:
                peak = max(peak, _memory(process.pid))
                progress.show(f"  {log.stem}: {duration(time.monotonic() - started)} so far")
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(WATCH_SECONDS)
        finally:
            process.terminate()
            process.wait()
    return {"seconds": time.monotonic() - started, "memory": peak, "status": process.returncode}


@contextlib.contextmanager
def _load(wanted: bool) -> Iterator[None]:
    """Keeps every core but one busy."""
    with contextlib.ExitStack() as stack:
        for core in sorted(cores.allowed() or range(os.cpu_count() or 1))[:-1] if wanted else []:
            process = subprocess.Popen([sys.executable, "-c", LOAD], start_new_session=True)
            stack.callback(process.wait)
            stack.callback(signal_group, process.pid)
            cores.pin(process.pid, cores.allowed() & {core})
        yield


def _memory(pid: int) -> int:
    """Resident bytes over a process tree. On Linux, a page that several share counts once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += getattr(found := process.memory_full_info(), "pss", found.rss)
    return total
