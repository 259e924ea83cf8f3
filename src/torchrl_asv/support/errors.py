"""Errors that users are meant to read. Each message names a cause and a remedy."""

NO_ANSWER = 2


class Error(Exception):
    """Shown as its message alone, without a traceback."""


class BuildError(Error):
    """One commit cannot be built. Others may be."""
