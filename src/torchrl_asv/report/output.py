"""How a command's result reaches standard output."""

import contextlib
import json
import sys
from collections.abc import Mapping

from ..support.console import escaped


def show(text: str) -> None:
    print(escaped(text))


def as_json(facts: Mapping[str, object]) -> str:
    """The one object that a command prints with `--json`."""
    return json.dumps({"format": 1, **facts}, indent=1)


def progress_for(json_wanted: bool) -> contextlib.AbstractContextManager[object]:
    """Within this block, progress goes to standard error if standard output is for JSON."""
    return contextlib.redirect_stdout(sys.stderr if json_wanted else sys.stdout)
