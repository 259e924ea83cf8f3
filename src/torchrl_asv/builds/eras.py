"""The environments of TorchRL's past, for the commits that today's torch cannot run."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version

from ..git.command import GitError
from ..git.repository import Commit
from .runtime import pins

# A commit's place in TorchRL's history: its version, and within that its date.
Age = tuple[Version, datetime.date]


def _age(version: str, day: str = "2000-01-01") -> Age:
    return Version(version), datetime.date.fromisoformat(day)


@dataclass(frozen=True)
class Era:
    # It is the environment of the commits from here to the next era's start.
    start: Age
    # It also runs some of its neighbours' commits, for a pair across the border: from, and until.
    runs: tuple[Age, Age]
    # How its packages differ from today's. None leaves one out.
    changes: Mapping[str, str | None] = field(default_factory=dict, compare=False)

    @property
    def pins(self) -> dict[str, str]:
        return {name: version for name, version in {**pins(), **self.changes}.items() if version}


NEWEST = _age("9999")
_BEFORE_2025 = {
    **dict.fromkeys(("hoptorch", "mujoco-core", "pyvers", "setuptools-scm", "vcs-versioning")),
    "numpy": "1.26.4",
    "scipy": "1.13.1",
    "sympy": "1.13.1",
    # Later ones lack what torch's build tools import.
    "setuptools": "69.5.1",
    "wheel": "0.43.0",
}
OLDEST = _age("0.2.1", "2023-12-01")
# Until the day before, tensordict imported a name that torch has since dropped.
FIRST_OF_TODAY = _age("0.5.0", "2024-09-18")
TODAY = Era(FIRST_OF_TODAY, (FIRST_OF_TODAY, NEWEST))
ERAS = (
    Era(
        OLDEST,
        (OLDEST, _age("0.5.0")),
        _BEFORE_2025 | {"torch": "2.2.2", "mujoco": "3.1.3", "dm-control": "1.0.17"},
    ),
    Era(
        _age("0.5.0"),
        (OLDEST, _age("0.8.0")),
        _BEFORE_2025 | {"torch": "2.5.1", "mujoco": "3.2.4", "dm-control": "1.0.24"},
    ),
    TODAY,
)
# TorchRL set none of its old versions after this day. A fork that does has a numbering of its own.
LAST_OLD_VERSION_DAY = datetime.date(2024, 12, 31)
TOO_OLD = (
    f"There is no environment for commits before {OLDEST[1]}, in TorchRL {OLDEST[0]}."
    " To try one, name a torch of its time in TORCHRL_ASV_TORCH, or your own environment in"
    " TORCHRL_ASV_PYTHON."
)


def of(commit: Commit) -> Era | None:
    """None for one that is older than all."""
    age = age_of(commit)
    return next((era for era in reversed(ERAS) if era.start <= age), None)


def shared(commits: Sequence[Commit]) -> Era | None:
    """One that runs them all: as a rule the last commit's own, and otherwise the newest."""
    ages = list(map(age_of, commits))
    fitting = [era for era in ERAS if era.runs[0] <= min(ages) and max(ages) < era.runs[1]]
    own = of(commits[-1])
    return own if own in fitting else next(reversed(fitting), None)


def age_of(commit: Commit) -> Age:
    """Its version survives a rebase. Where the date matters too, a branch has that of its base."""
    try:
        stated = commit.repository.git("cat-file", "blob", f"{commit.hash}:version.txt")
        version = Version(Version(stated.strip()).base_version)
    except (GitError, InvalidVersion):
        return TODAY.start
    if version < TODAY.start[0] and _set_on(commit) > LAST_OLD_VERSION_DAY:
        return TODAY.start
    if version in (OLDEST[0], FIRST_OF_TODAY[0]):
        commit = commit.fork_point() or commit
    return version, commit.date


def _set_on(commit: Commit) -> datetime.date:
    """When the commit's version was set."""
    found = commit.repository.git("rev-list", "--max-count=1", commit.hash, "--", "version.txt")
    return Commit(commit.repository, found).date
