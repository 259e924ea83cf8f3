"""The ways in which a case gives no value."""


class NotMeasuredError(Exception):
    """The message is a one-line reason; `output` is the end of what the case printed."""

    output = ""


class SkippedError(NotMeasuredError):
    """The benchmark declined to run, for a stated reason."""


class FailedError(NotMeasuredError):
    """It raised, crashed, was killed or ran out of time."""


class TimedOutError(FailedError):
    pass
