"""Lets the main thread end the work of others, as Ctrl-C ends its own."""

import threading

# No thread waits longer than this without a `checkpoint`.
TICK_SECONDS = 0.2


class CancelledError(BaseException):
    """Like KeyboardInterrupt, it passes every handler of errors."""


class Cancellable(threading.Thread):
    cancelled = False


def checkpoint() -> None:
    """Raises once in a thread that was cancelled, so that its cleaning up may wait again."""
    thread = threading.current_thread()
    if isinstance(thread, Cancellable) and thread.cancelled:
        thread.cancelled = False
        raise CancelledError
