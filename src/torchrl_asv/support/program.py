"""Runs a command-line program, whose expected errors end in a message and not a traceback."""

import os
import sys
from collections.abc import Callable

from asv.util import UserError

from .errors import NO_ANSWER, Error
from .processes import interruptible


def run_program(name: str, main: Callable[[], int | None]) -> int:
    """Returns the exit status."""
    try:
        with interruptible():
            return main() or 0
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (Error, UserError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print(f"{name}: interrupted", file=sys.stderr)
    return NO_ANSWER
