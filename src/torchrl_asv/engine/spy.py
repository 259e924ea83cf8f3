"""Runs py-spy on a case's processes. It reads them from outside, so no code of theirs changes."""

import contextlib
import os
import shutil
import signal
import subprocess
import sysconfig
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from ..support.clock import clock
from ..support.threads import checkpoint
from . import tree
from .process import ending

# A deep native stack takes about 4 ms to read, for which its process is paused.
RATE = 100
OPTIONS = ["--subprocesses", "--threads", "--idle", "--native", "--full-filenames"]
ATTACH_SECONDS, WRITE_SECONDS, POLL_SECONDS = 60, 60, 0.02
CATCH_UP_SECONDS = 3
NEEDS = (
    "It needs Linux and leave to trace processes: kernel.yama.ptrace_scope of 0 or 1, and in a"
    " container whose seccomp profile forbids ptrace, --cap-add=SYS_PTRACE."
)


class NoSamplesError(Exception):
    """The message says what is lacking."""


class SpyDiedError(NoSamplesError):
    """It had begun to sample, so a second try may work."""


@dataclass
class Recording:
    # py-spy writes it in speedscope's format, which has no times.
    file: Path
    pid: int
    spy_pid: int = 0
    started: float = 0
    ended: float = 0
    # When each thread was last seen, by its id.
    seen: dict[int, float] = field(default_factory=dict)

    def note_threads(self) -> None:
        self.ended = time.perf_counter()
        for process in tree.processes(self.pid):
            with contextlib.suppress(psutil.Error):
                self.seen |= dict.fromkeys((thread.id for thread in process.threads()), self.ended)

    def await_pace(self) -> None:
        """Wait until py-spy sleeps between samples.

        It makes up for the time of reading symbols with a burst, which would all be of one moment.
        """
        until = clock.now() + CATCH_UP_SECONDS
        while clock.now() < until and not tree.sleeps(self.spy_pid):
            checkpoint()
            time.sleep(POLL_SECONDS)

    def end_of(self, thread: int) -> float:
        """As a share of the recording."""
        return (self.seen.get(thread, self.ended) - self.started) / (self.ended - self.started)


@contextlib.contextmanager
def recording(pid: int, folder: Path) -> Iterator[Recording]:
    """The process must be running. The file is there after the block."""
    found, log = Recording(folder / "samples.json", pid), folder / "py-spy.log"
    command = [_program(), "record", *OPTIONS, f"--pid={pid}", f"--rate={RATE}"]
    command += ["--format=speedscope", f"--output={found.file}"]
    with log.open("wb") as sink:
        spy = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, start_new_session=True
        )
    try:
        until = clock.now() + ATTACH_SECONDS
        while b"Sampling process" not in log.read_bytes():
            if spy.poll() is not None or clock.now() > until:
                raise _failure(log.read_bytes())
            checkpoint()
            time.sleep(POLL_SECONDS)
        found.spy_pid = spy.pid
        found.started = time.perf_counter()
        yield found
        found.note_threads()
        spy.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            spy.wait(WRITE_SECONDS)
        if spy.returncode != 0:
            how = "did not end" if spy.returncode is None else ending(spy.returncode)
            raise SpyDiedError(f"py-spy {how}, so its samples are lost. Try again.")
    finally:
        spy.kill()
        spy.wait()


def require_readable(pid: int) -> None:
    """A recording passes over a process that it may not read, without a word."""
    command = [_program(), "dump", f"--pid={pid}"]
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=ATTACH_SECONDS)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        raise _failure(error.stderr or b"") from None


def _program() -> str:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if not (program := shutil.which("py-spy", path=path)):
        raise NoSamplesError("py-spy is not installed. Install torchrl-asv again.")
    return program


def _failure(output: bytes) -> NoSamplesError:
    lines = output.decode("utf-8", "replace").splitlines()
    said = next((line for line in lines if line.strip() and "py-spy>" not in line), "no answer")
    return NoSamplesError(f"py-spy cannot read the case's processes ({said.strip()}). {NEEDS}")
