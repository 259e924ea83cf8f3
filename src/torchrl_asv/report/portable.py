"""A report for other people's eyes: without the paths of the machine that made it."""

import re
from pathlib import PurePath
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
        name: PurePath(value).name if value.startswith(("/", "~")) else value
        for name, value in report.variables.items()
        if not (local and name == "TORCHRL_REPO")
    }
    repository = "a local checkout" if local else report.repository
    config = report.config and PurePath(report.config).name
    return replace(report, repository=repository, variables=variables, config=config)
