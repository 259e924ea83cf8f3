"""A report for other people's eyes: without the paths of the machine that made it."""

import os
import re
from pathlib import Path, PurePath
from typing import TypeVar

from .model import Measured, Report, replace

R = TypeVar("R", bound=Report)

_FOLDERS = re.compile(
    r"(?:(?<![\w:/.~>*)\]-])|(?<=script:))/(?:[^\s/'\"`:,]+(?: [^\s/'\"`:,]+)?/)+"
)


def without_folders(text: str) -> str:
    return _FOLDERS.sub("…/", text)


def portable(report: R) -> R:
    if not isinstance(report, Measured):
        return report
    local = report.repository.startswith("/")
    variables = {
        name: _from_here(value) if value.startswith("/") else value
        for name, value in report.variables.items()
        if not (local and name == "TORCHRL_REPO")
    }
    repository = "a local checkout" if local else report.repository
    config = report.config and PurePath(report.config).name
    return replace(report, repository=repository, variables=variables, config=config)


def _from_here(path: str) -> str:
    """The path from this folder, if it lies in it or beside it. Otherwise nothing."""
    relative = os.path.relpath(path)
    if relative.startswith("../..") or len(Path.cwd().parts) < 3 or os.pathsep in path:
        return ""
    return relative if relative.startswith("..") else f"./{relative}"
