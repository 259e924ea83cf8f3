"""A command's start: when that was, and Ctrl-C before `run_program` takes over."""

import os
import signal
import time
from typing import NoReturn

from .errors import INTERRUPTED, NO_ANSWER

_STARTED = time.monotonic()


def waited() -> float:
    """The seconds since the user gave the command."""
    return round(time.monotonic() - _STARTED, 1)


def exit_on_interrupt(name: str) -> None:
    """Nothing needs cleaning up yet, and an import can swallow or disguise a KeyboardInterrupt."""

    def leave(*_: object) -> NoReturn:
        os.write(2, f"{name}: {INTERRUPTED}\n".encode())
        os._exit(NO_ANSWER)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, leave)
