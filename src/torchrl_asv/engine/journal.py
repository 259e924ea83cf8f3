"""An executor that keeps each outcome. A search is deterministic, so replaying them resumes it."""

import dataclasses
import json
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

from ..builds.builder import Build
from ..stats.samples import Pair
from ..suite.cases import Case
from ..support.atomic import replace_text
from ..support.console import say
from . import outcomes
from .outcomes import MachineFaultError, Outcome
from .sampler import Executor


class Journal:
    def __init__(
        self, path: Path, executor: Executor, show: Callable[[Sequence[Build], Outcome, int], None]
    ) -> None:
        """`show` gets each new outcome of a case that is measured alone, and its turn."""
        self._path, self._executor, self._show = path, executor, show
        self.entries: dict[str, Any] = {}
        try:
            self.entries = json.loads(path.read_bytes())
            say(f"Resuming an interrupted search. To start again, delete {path}")
        except FileNotFoundError:
            pass
        except ValueError:
            say(f"{path} is damaged, so the search starts again.")

    def pairs(
        self, builds: Sequence[Build], cases: Sequence[Case], turn: int
    ) -> Generator[Outcome, None, None]:
        keys = {case: f"{case.name} {builds[0].name} {builds[1].name} {turn}" for case in cases}
        new = [case for case in cases if keys[case] not in self.entries]
        for case in (case for case in cases if case not in new):
            pair, problems, seconds = self.entries[keys[case]]
            errors = [problem and getattr(outcomes, problem[0])(problem[1]) for problem in problems]
            yield Outcome(case, pair and Pair(*pair), errors, seconds=seconds)
        for outcome in self._executor.pairs(builds, new, turn) if new else ():
            if not any(isinstance(problem, MachineFaultError) for problem in outcome.problems):
                self.entries[keys[outcome.case]] = (
                    outcome.pair and dataclasses.astuple(outcome.pair),
                    [p and (type(p).__name__, str(p)) for p in outcome.problems],
                    outcome.seconds,
                )
                replace_text(self._path, json.dumps(self.entries))
            if len(cases) == 1:
                self._show(builds, outcome, turn)
            yield outcome

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
