"""What a kind of case does in the driver."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...builds.builder import Build
from ...engine.context import RunContext
from ...git.repository import Commit
from ...suite.cases import Case


@dataclass
class Brought:
    cases: list[Case] = field(default_factory=list)
    # Why some that it would bring cannot be measured.
    notes: list[str] = field(default_factory=list)


class CaseSource(abc.ABC):
    """Cases that a commit's tree holds. Their names start with the `prefix`."""

    prefix: str

    def claims(self, pattern: str) -> bool:
        return pattern.strip().startswith(self.prefix)

    @abc.abstractmethod
    def named(
        self, context: RunContext, head: Build, patterns: Sequence[str], base: Commit | None
    ) -> list[Case]:
        """Those of the patterns, all of which it claims."""

    def brought(self, context: RunContext, base: Commit, head: Build) -> Brought:
        """Those that a change brings by itself, into the default set."""
        return Brought()
