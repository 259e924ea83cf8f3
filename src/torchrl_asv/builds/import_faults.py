"""Whose fault it is when a commit does not import: its own, or possibly its tensordict's."""

import re
from collections.abc import Mapping
from pathlib import Path

from ..git.repository import Commit
from ..support.processes import CommandError, cause_in
from .tensordicts import Tensordict

FRAME = re.compile(r'^  File "(.*)", line (\d+).*\n((?:    .*\n)*)', re.MULTILINE)
# The module that an error says is absent, or lacks a name.
LACKING = re.compile(r"(?:No module named|cannot import name '\w+' from|\bmodule)[\w ]* '([\w.]+)'")
OF_OWN_TEXT = ("SyntaxError", "IndentationError", "TabError", "NameError")


def may_be_tensordicts(output: str, tensordict_folder: Path) -> bool:
    """Whether another tensordict could cure the failure that printed this."""
    frames, cause = FRAME.findall(output), cause_in(output)
    if _torch_lacks(cause):
        return False
    if any(Path(file).is_relative_to(tensordict_folder) for file, _, _ in frames):
        return True
    if lacking := LACKING.search(cause):
        return lacking[1].partition(".")[0] == "tensordict"
    if cause.startswith(OF_OWN_TEXT):
        return False
    last_statement = frames[-1][2] if frames else ""
    # A call with a signature or an attribute of another tensordict need not name that package.
    of_an_api = cause.startswith(("TypeError", "AttributeError"))
    return of_an_api or "tensordict" in f"{last_statement} {cause}".lower()


def message(
    commit: Commit, failures: Mapping[Tensordict, CommandError], tensordict_suspected: bool
) -> str:
    """`tensordict_suspected` is about the last of the failures."""
    if tensordict_suspected:
        return (
            f"{commit.label} does not import with tensordict {', '.join(map(str, failures))}:"
            f" {next(iter(failures.values()))}\nName one that works in TORCHRL_ASV_TENSORDICT."
        )
    error = list(failures.values())[-1]
    text = f"{commit.label} does not import{_place(error.output)}: {error}"
    if _torch_lacks(cause_in(error.output)):
        text += "\nIt needs something that this torch lacks. Name another in TORCHRL_ASV_TORCH."
    elif "ModuleNotFoundError" in error.output:
        text += "\nIf it has a new dependency, add that to `matrix` in asv.conf.json."
    return text


def _torch_lacks(cause: str) -> bool:
    lacking = LACKING.search(cause)
    return bool(lacking and lacking[1].partition(".")[0] == "torch")


def _place(output: str) -> str:
    for file, line, _ in reversed(FRAME.findall(output)):
        if found := re.search(r"/torchrl-\w+/(torchrl/.*)", file):
            return f", at {found[1]}:{line}"
    return ""
