"""Runs a command to an exit status that scripts can trust: the answer's, or else 2."""

import contextlib
import errno
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn, TextIO

from .clock import clock
from .console import escaped
from .errors import INTERRUPTED, NO_ANSWER, Error
from .processes import full_disk

# By errno.
REMEDIES: dict[int | None, str] = {
    **dict.fromkeys(
        (errno.ENOSPC, errno.EDQUOT),
        "Free some space and run again. The folder .asv/cache is safe to delete.",
    ),
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, errno.EROFS),
        "Correct the permissions, or work in a folder that you may write to.",
    ),
    errno.EFBIG: "Raise `ulimit -f` and run again.",
    errno.EMFILE: "Raise `ulimit -n` and run again.",
    errno.EPIPE: "Whatever was reading the output has ended. Send it to a file.",
}


def run_program(
    name: str, main: Callable[[], int | None], failed: Callable[[str], object] | None = None
) -> int:
    """`failed` gets the message, if there is no answer because of an error."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with _signals():
            status = main() or 0
            sys.stdout.flush()
            return status
    except Error as error:
        message = str(error)
    except OSError as error:
        message = _explained(error)
    except MemoryError:
        message = "This machine is out of memory. Free some and run again."
    except KeyboardInterrupt:
        message = INTERRUPTED
    except Exception:  # Python would exit 1, which scripts read as an answer
        message = f"This is a fault in torchrl-asv. Please report it.\n{traceback.format_exc()}"
    print_safely("", sys.stdout)
    print_safely(f"{name}: {escaped(message)}\n", sys.stderr)
    if failed:
        with contextlib.suppress(OSError):
            failed(message)
    return NO_ANSWER


def _explained(error: OSError) -> str:
    cause = error.strerror or str(error)
    if error.filename:
        cause += f": {error.filename}"
    # A failed write names no file, and a failed copy or search for a temporary folder no errno.
    if full := full_disk(Path(".asv"), Path()):
        return f"{cause}. The disk that holds {full} is full. {REMEDIES[errno.ENOSPC]}"
    return f"{cause}. {REMEDIES.get(error.errno, 'Correct that and run again.')}"


def print_safely(text: str, stream: TextIO) -> None:
    """Print it, unless the reader has gone, as `| head` does. That must not change the status."""
    try:
        print(text, end="", file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextlib.contextmanager
def _signals() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that every `finally` gets to end its processes."""

    def interrupt(*_: object) -> NoReturn:
        raise KeyboardInterrupt

    endings = dict.fromkeys((signal.SIGINT, signal.SIGTERM, signal.SIGHUP), interrupt)
    handlers = {**endings, signal.SIGCONT: clock.resume}
    with contextlib.ExitStack() as stack:
        for number, handler in handlers.items():
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
