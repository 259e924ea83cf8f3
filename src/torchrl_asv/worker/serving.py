"""The loop in which a case's process answers the driver."""

import dis
import re
import sys
import traceback
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented

from .channel import Channel

# How a test or a script fails on a TorchRL that lacks what it uses.
ABSENT = re.compile(r"(Import|ModuleNotFound|Attribute)Error|TypeError.*unexpected keyword")


class UnusableError(Exception):
    """The case cannot even start. The message is the whole story."""


def answer(channel: Channel, case: Any, until: str = "") -> None:
    """Each request names a method of `case`, and holds its arguments."""
    while (request := channel.take())["action"] != until:
        try:
            reply = getattr(case, request.pop("action"))(**request) or {}
        except UnusableError as error:
            print(error, file=sys.stderr)
            reply = {"failed": str(error).strip().splitlines()[-1]}
        except BaseException as error:
            if _is_skip(error, case.package):
                reply = {"skipped": str(error) or "the benchmark gave no reason"}
            else:
                traceback.print_exc()
                reply = {"failed": f"{type(error).__name__}: {error}".strip().splitlines()[0]}
        sys.stdout.flush()
        sys.stderr.flush()
        channel.post(**reply)


def _is_skip(error: BaseException, suite: str) -> bool:
    """Only the suite may skip. TorchRL's own NotImplementedError is a failure."""
    if isinstance(error, SkipNotImplemented):
        return True
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return (
        isinstance(error, NotImplementedError)
        and last is not None
        and last.tb_frame.f_globals.get("__name__", "").partition(".")[0] == suite
        and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    )
