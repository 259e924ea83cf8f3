"""Runs a command to an exit status that scripts can trust: the answer's, or else 2."""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from .clock import clock
from .console import escaped
from .errors import INTERRUPTED, NO_ANSWER, Error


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
    except (Error, OSError) as error:
        message = str(error)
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


def print_safely(text: str, stream: Any) -> None:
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
