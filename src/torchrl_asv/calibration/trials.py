"""Runs a real asv command once, and records what it said, its time and its memory."""

import contextlib
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import psutil

from ..engine import cores
from ..project import layout
from ..support.console import duration
from ..support.errors import Error
from ..support.processes import cause_in, signal_group
from ..support.progress import Progress
from .records import CaseResult, Record, Report

ASV = (sys.executable, "-m", "asv")
TORCHRL_ASV = (sys.executable, "-m", "torchrl_asv")
REPORT = layout.STATE / "reports/latest.json"
# A trial's repository is that of its project, and it chooses its own cases.
UNSET = {"TORCHRL_REPO": "", "TORCHRL_ASV_SET": ""}
WATCH_SECONDS = 5
# It allocates and walks memory, so it competes for caches too, and ends when its parent does.
LOAD = """
import os
parent = os.getppid()
while os.getppid() == parent:
    sum(len(str(number)) for number in sorted(range(500_000), key=hex))
"""
STOCK_SUMMARY = re.compile(r"^.*SIGNIFICANTLY.*$", re.MULTILINE)
STOCK_ROW = re.compile(r"^\| ([+-]) .*\| (\w[^|]*?) *\|$", re.MULTILINE)


@dataclass(frozen=True)
class Trial:
    arguments: Sequence[str]
    # What was planted, for a table; and the cases, functions or commits that the answer must name.
    label: str = ""
    expected: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    # Whether every core but one is kept busy.
    loaded: bool = False
    program: Sequence[str] = ASV
    most_seconds: float = math.inf


def continuous(base: str, head: str, cases: Iterable[str] = ()) -> list[str]:
    """A trial's arguments."""
    return ["continuous", base, head, *(f"--bench={case}" for case in cases)]


def run(trial: Trial, project: Path, log: Path) -> Record:
    """As `watch`, but a command that fails is an error, so that its trial is made again."""
    record = watch(trial, project, log)
    if record.error or (record.status and not record.summary):
        cause = record.error or cause_in(log.read_text(errors="replace"))
        raise Error(f"`{trial.arguments[0]}` gave no answer: {cause}\nThe full log is {log}")
    return record


def watch(trial: Trial, project: Path, log: Path) -> Record:
    (project / REPORT).unlink(missing_ok=True)
    started = time.monotonic()
    peak, seconds = 0, 0.0
    with _load(trial.loaded), log.open("wb") as sink, Progress() as progress:
        process = subprocess.Popen(
            [*trial.program, *trial.arguments],
            cwd=project,
            env={**os.environ, **UNSET, **trial.variables},
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
        try:
            while process.returncode is None and seconds < trial.most_seconds:
                peak = max(peak, _memory(process.pid))
                progress.show(f"  {log.stem}: {duration(seconds)} so far")
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(min(WATCH_SECONDS, trial.most_seconds - seconds))
                seconds = time.monotonic() - started
            stopped = process.returncode is None
        finally:
            process.terminate()
            process.wait()
    return Record(
        **msgspec.structs.asdict(_report(project, log)),
        seconds=seconds,
        memory=peak,
        status=process.returncode,
        stopped=stopped,
        label=trial.label,
        expected=list(trial.expected),
    )


def _report(project: Path, log: Path) -> Report:
    """Stock asv only prints its comparison, and some commands have none."""
    if (project / REPORT).exists():
        return msgspec.json.decode((project / REPORT).read_bytes(), type=Report)
    output = log.read_text(errors="replace")
    if not (summary := STOCK_SUMMARY.search(output)):
        return Report()
    verdicts = {"+": "slower", "-": "faster"}
    cases = [CaseResult(name, verdicts[mark]) for mark, name in STOCK_ROW.findall(output)]
    return Report(summary[0], cases=cases)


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
