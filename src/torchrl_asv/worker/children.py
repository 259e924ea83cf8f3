"""Starts a server or a case as a child: by fork, or where that is unsafe, as a new Python."""

import contextlib
import ctypes
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping

from .channel import Channel
from .system import SYSTEM

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """They then become our children, where we can find them, even from another session."""
    if SYSTEM.linux:
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def start(
    parent: Channel, role: str, run: Callable[[Channel], object], variables: Mapping[str, str]
) -> tuple[int, Channel]:
    """A process group that runs `run`, with the channel and the output that `parent` sends next.

    A new Python finds `run` by its `role`. Returns the child, and our copy of its channel.
    """
    descriptor, output = parent.take_descriptors()
    for ours in (descriptor, output):
        os.set_inheritable(ours, False)
    sys.stdout.flush()
    sys.stderr.flush()
    if not SYSTEM.forks:
        os.set_inheritable(descriptor, True)
        child = os.posix_spawn(
            sys.executable,
            [sys.executable, "-P", "-m", str(__package__), role, str(descriptor)],
            {**os.environ, **variables},
            file_actions=[(os.POSIX_SPAWN_DUP2, output, stream) for stream in (1, 2)],
            setpgroup=0,
            setsigmask=(),
        )
        os.set_inheritable(descriptor, False)
    elif (child := os.fork()) == 0:
        try:
            os.setpgid(0, 0)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            parent.close()
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.close(output)
            os.environ.update(variables)
            tempfile.tempdir = None
            run(Channel(descriptor))
        finally:
            os._exit(1)
    with contextlib.suppress(OSError):
        os.setpgid(child, child)  # whichever of us comes first
    os.close(output)
    return child, Channel(descriptor)
