"""Published wheels, through pip and whatever index it is set up to use."""

import datetime
import re
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from ..support import offline
from ..support.errors import Error
from ..support.processes import CommandError, run_logged

FIRST_NIGHTLY_YEAR = 2000
COMMON_TARGET = (
    "--python-version=3.11",
    *(f"--platform=manylinux{kind}_x86_64" for kind in ("_2_28", "2014")),
)


class UnavailableError(Error):
    """The index cannot be reached, or lacks the wheel."""


@dataclass(frozen=True, order=True)
class Published:
    """A release of `project`, or one of its nightlies, whose versions are dates."""

    project: str
    version: Version

    @classmethod
    def parse(cls, project: str, text: str) -> "Published | None":
        """From `0.14.1`, `v0.14.1`, `2026.8.10` or `nightly-2026.8.10`."""
        try:
            return cls(project, Version(text.removeprefix("nightly-")))
        except InvalidVersion:
            return None

    @property
    def nightly(self) -> bool:
        return self.version.major >= FIRST_NIGHTLY_YEAR

    @property
    def date(self) -> datetime.date:
        return datetime.date(self.version.major, self.version.minor, self.version.micro)

    @property
    def distribution(self) -> str:
        return f"{self.project}-nightly" if self.nightly else self.project

    def __str__(self) -> str:
        return f"nightly-{self.version}" if self.nightly else str(self.version)


def is_version(text: str) -> bool:
    return not text.startswith("nightly") and Published.parse("", text) is not None


class Index:
    def __init__(self, python: Path, logs: Path, target: Sequence[str] = ()) -> None:
        """`target` are pip's options for the wheels of another machine."""
        self._python = python
        self._target = target
        self._pip = [str(python), "-I", "-m", "pip", "--no-input", "--retries=2"]
        self._pip.append("--disable-pip-version-check")
        self._unreachable: UnavailableError | None = None
        self._logs = logs
        self._versions: dict[str, list[Published]] = {}

    @property
    def is_unreachable(self) -> bool:
        return self._unreachable is not None

    def for_sources(self) -> "Index":
        """The wheels of a machine that every release has one for."""
        return Index(self._python, self._logs, COMMON_TARGET)

    def versions(self, project: str, *, nightly: bool) -> list[Published]:
        """Those with a wheel for this Python, newest first."""
        name = f"{project}-nightly" if nightly else project
        if name not in self._versions:
            output = self._run(f"list the versions of {name}", name, "index", "versions", name)
            listed = re.search(r"^Available versions: (.*)$", output, re.MULTILINE)
            texts = listed[1].split(", ") if listed else []
            found = [wheel for text in texts if (wheel := Published.parse(project, text))]
            self._versions[name] = sorted((w for w in found if w.nightly == nightly), reverse=True)
        return self._versions[name]

    def download(self, wheel: Published, folder: Path) -> Path:
        """Fetch the wheel into a folder that holds no other."""
        requirement = f"{wheel.distribution}=={wheel.version}"
        arguments = ["download", "--no-deps", "--dest", str(folder), requirement]
        self._run(f"download {requirement}", f"{wheel.project}-{wheel}", *arguments)
        return next(folder.glob("*.whl"))

    def download_all(self, requirements: Sequence[str], folder: Path, *options: str) -> None:
        arguments = ["download", *options, "--dest", str(folder), *requirements]
        self._run("download a wheel", "wheels", *arguments)

    def _run(self, what: str, name: str, *arguments: str) -> str:
        command = [*self._pip, *arguments, *self._target, "--only-binary=:all:"]
        if self._unreachable:
            raise self._unreachable
        try:
            return run_logged(command, self._logs / f"index-{name}.log", cwd=self._logs)
        except CommandError as error:
            failure = UnavailableError(
                f"pip could not {what}. Check the version, and pip's access to its index: {error}"
                f"\n{offline.ADVICE}"
            )
            self._unreachable = failure if "Retrying (" in error.output else None
            raise failure from None


def unpack(wheel: Path, package: str, folder: Path) -> None:
    """The package and its metadata. Other top-level folders, such as `benchmarks`, stay out."""
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            top = name.partition("/")[0]
            if top == package or top.endswith((".dist-info", ".libs")):
                archive.extract(name, folder)
    for stale in list(folder.rglob("__pycache__")):
        shutil.rmtree(stale)
