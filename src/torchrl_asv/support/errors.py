"""Errors that users are meant to read. Each message names a cause and a remedy."""

NO_ANSWER = 2
INTERRUPTED = "Interrupted."


class Error(Exception):
    """Shown as its message alone, without a traceback."""


class BuildError(Error):
    """One commit cannot be built. Others may be."""


class MachineError(Error):
    """The disk, the memory or the network failed, or a signal came. No commit is to blame."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what}\nThat is a fault of this machine. Correct it and run again.")
