"""Running other programs so that none outlives us and every failure leaves a log."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .clock import clock
from .errors import MachineError
from .progress import heartbeat
from .scratch import temporary_folder

HEARTBEAT_SECONDS = 30
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Signs of a cause, the most specific first, and which of the lines that show one says the most.
_CAUSES = [
    (re.compile(r":\d+:\d+: (fatal )?error"), 0),
    (re.compile(r"^[\w.]*(Error|Exception|Unavailable)\b"), -1),
    (re.compile(r"^error:(?! Ignored the)", re.IGNORECASE), 0),
]
_EXHAUSTED = re.compile(
    r"No space left on device|Disk quota exceeded|Read-only file system|Input/output error"
    r"|File too large|File size limit exceeded|Too many open files|\bMemoryError|std::bad_alloc"
    r"|[Cc]an(not|'t) allocate memory|out of memory|memory exhausted"
    r"|(Killed|Terminated) signal terminated program"
)
OFFLINE = re.compile(
    r"Network is unreachable|in name resolution|Name or service not known|Could not resolve host"
    r"|Connection (refused|reset|timed out)|Failed to connect"
)
# A program's own crash raises none of these.
OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXFSZ)
LEAST_FREE_BYTES = 2**24


class CommandError(Exception):
    """A logged command failed. Its message is the line that best gives the cause."""

    def __init__(self, cause: str, output: str, log: Path) -> None:
        super().__init__(f"{cause}\nThe full log is {log}")
        self.output = output


def cause_in(output: str) -> str:
    lines = [line.strip() for line in _COLOUR.sub("", output).splitlines() if line.strip()]
    for pattern, which in _CAUSES:
        if found := [line for line in lines if pattern.search(line)]:
            return found[which][:500]
    return lines[-1][:500] if lines else "it printed nothing"


def full_disk(*folders: Path) -> Path | None:
    """The first of them, or else the temporary folder, that has next to no space left."""
    for folder in (*folders, Path(tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp")):
        with contextlib.suppress(OSError):
            if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
                return folder.absolute()
    return None


def exhaustion(output: str, *folders: Path) -> str | None:
    """The sign, if there is one, that a failure came from a lack of disk or memory."""
    if full := full_disk(*folders):
        return f"the disk that holds {full} is full"
    found = _EXHAUSTED.search(output)
    return found[0] if found else None


def signal_group(group: int, number: int = signal.SIGKILL) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


@contextlib.contextmanager
def ending_with_us(leader: subprocess.Popen[bytes]) -> Iterator[None]:
    """Kill the leader's process group when the block ends, or when this process is killed."""
    # The shell reads until our end of its input closes, which the system does at our death.
    with subprocess.Popen(
        ["/bin/sh", "-c", f"read -r _; kill -s KILL -- -{leader.pid}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            signal_group(leader.pid)
            watcher.kill()
            leader.wait()


def run_logged(
    command: Sequence[str | Path],
    log: Path,
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    timeout: float = 3600,
) -> str:
    """Run a command to its end, and return its output, which `log` keeps too."""
    log.parent.mkdir(parents=True, exist_ok=True)
    heading = f"$ {shlex.join(map(str, command))}\n"
    log.write_text(heading, "utf-8", "replace")
    started, status = clock.now(), None
    with contextlib.ExitStack() as stack:
        # What a killed pip or compiler leaves there then goes with it.
        temporary = {"TMPDIR": str(stack.enter_context(temporary_folder()))}
        sink = stack.enter_context(log.open("ab"))
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**(clean_environ() if env is None else env), **temporary},
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
        stack.enter_context(ending_with_us(process))
        while status is None and (left := started + timeout - clock.now()) > 0:
            try:
                status = process.wait(min(left, HEARTBEAT_SECONDS))
            except subprocess.TimeoutExpired:
                heartbeat(f"still working after {clock.now() - started:.0f} s ({log.stem})")
    output = log.read_text("utf-8", "replace").removeprefix(heading)
    if status == 0:
        return output
    fault = exhaustion(output, cwd, log.parent)
    if status and -status in OUTSIDE_SIGNALS:
        fault = f"it was killed by signal {-status}"
    elif not fault and (offline := OFFLINE.search(cause_in(output))):
        fault = offline[0]
    if fault:
        raise MachineError(f"The step {log.stem} failed: {fault}. The full log is {log}")
    cause = f"it did not end in {timeout:.0f} s" if status is None else cause_in(output)
    raise CommandError(cause, output, log)


def clean_environ() -> dict[str, str]:
    """Our variables, less those that would redirect another Python or git."""
    redirects = re.compile(
        r"PYTHON(?!UTF8|IOENCODING).*|PIP_(USER|TARGET|PREFIX)"
        r"|GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|PREFIX)"
    )
    return {name: value for name, value in os.environ.items() if not redirects.fullmatch(name)}
