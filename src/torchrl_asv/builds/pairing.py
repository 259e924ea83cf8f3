"""Which tensordict goes with a TorchRL commit. Its declared range alone does not say."""

import contextlib
import datetime
import itertools
import re
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from ..git.repository import Commit
from .index import Index, Published, UnavailableError
from .native import pyproject
from .reason import Reason

# In a commit made from a wheel, and in its descendants, this file names the tensordict.
RECORD = "tensordict-pairing.txt"
NEAR_NIGHTLIES = 5
NEAR_RELEASES = 3
NEAR_DAYS = 30

Candidate = tuple[Published, Reason]


def declared_range(commit: Commit) -> SpecifierSet:
    """From pyproject.toml or, in older commits, from the text of setup.py."""
    declared = list(pyproject(commit).get("project", {}).get("dependencies", []))
    declared += re.findall(r"""["'](tensordict\s*[<>=~!][^"'{]*)["']""", commit.read("setup.py"))
    for text in declared:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        if requirement.name == "tensordict":
            return requirement.specifier
    return SpecifierSet()


def wishes(commit: Commit) -> tuple[SpecifierSet, str]:
    """All that it says of its tensordict."""
    return declared_range(commit), commit.read(RECORD)


def candidates(commit: Commit, index: Index) -> Iterator[Candidate]:
    """The pairing and then its fallbacks, each with its reason. The index is asked only at need."""
    declared = declared_range(commit)
    recorded = Published.parse("tensordict", commit.read(RECORD).strip())
    if recorded and (recorded.nightly or recorded.version in declared):
        yield recorded, Reason("recorded in the commit")
    is_release = not recorded.nightly if recorded else commit.on_release_branch()
    if is_release:
        yield from _releases(index, declared)
        yield from nightlies(index, commit.date)
    else:
        yield from nightlies(index, recorded.date if recorded else commit.date)
        yield from _releases(index, declared)


def at_hand(commit: Commit, index: Index) -> Iterator[Candidate]:
    """For want of nightlies, as in a folder of wheels."""
    with contextlib.suppress(UnavailableError):
        for wheel, reason in _releases(index, declared_range(commit)):
            yield wheel, reason.adding(", taken because no nightly is to be had", stopgap=True)


def nightlies(index: Index, day: datetime.date) -> Iterator[Candidate]:
    published = index.versions("tensordict", nightly=True)
    before = [wheel for wheel in published if wheel.date <= day]
    after = [wheel for wheel in reversed(published) if wheel.date > day]
    near = [wheel for pair in itertools.zip_longest(before, after) for wheel in pair if wheel]
    for wheel in near[:NEAR_NIGHTLIES]:
        text = f"the latest nightly by {day}" if wheel in before[:1] else f"a nightly near {day}"
        if (days := abs(wheel.date - day).days) > NEAR_DAYS:
            yield wheel, Reason(f"{text}; warning: {days} days away", far=True)
        else:
            yield wheel, Reason(text)


def _releases(index: Index, declared: SpecifierSet) -> Iterator[Candidate]:
    """An open range such as >=0.7.0 means 0.7: the oldest series in it, at its newest patch."""
    allowed = [w for w in index.versions("tensordict", nightly=False) if w.version in declared]
    if declared:
        allowed.sort(key=lambda wheel: wheel.version.release[:2])
    for wheel in allowed[:NEAR_RELEASES]:
        yield wheel, Reason(f"a release in the declared range {declared}".strip())
