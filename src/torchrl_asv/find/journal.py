"""An executor that keeps each outcome. A search is deterministic, so replaying them resumes it."""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

from ..builds.builder import Build
from ..engine import outcomes
from ..engine.outcomes import MachineFaultError, Outcome
from ..engine.sampler import Executor, Plan
from ..stats.samples import Pair
from ..suite.tasks import Task
from ..support.atomic import replace_text
from ..support.console import say


class Journal:
    def __init__(
        self, path: Path, executor: Executor, show: Callable[[Sequence[Build], Outcome], None]
    ) -> None:
        """`show` gets each new outcome of a case that is measured alone."""
        self._path = path
        self._executor = executor
        self._show = show
        self.entries: dict[str, Any] = {}
        try:
            self.entries = json.loads(path.read_bytes())
            say(f"Resuming an interrupted search. To start again, delete {path}")
        except FileNotFoundError:
            pass
        except ValueError:
            say(f"{path} is damaged, so the search starts again.")

    @property
    def jobs(self) -> int:
        return self._executor.jobs

    def pairs(
        self, builds: Sequence[Build], plan: Plan, wanted: Callable[[Task], bool]
    ) -> Generator[Outcome, None, None]:
        def key(task: Task, round_number: int) -> str:
            return f"{task.case.name} {builds[0].name} {builds[1].name} {round_number}"

        new: dict[int, list[Task]] = {}
        tries = [(number, task) for number, tasks in plan.items() for task in tasks]
        for round_number, task in tries:
            if key(task, round_number) not in self.entries:
                new.setdefault(round_number, []).append(task)
                continue
            pair, problems, seconds = self.entries[key(task, round_number)]
            errors = [problem and getattr(outcomes, problem[0])(problem[1]) for problem in problems]
            yield Outcome(
                task, pair and Pair(*pair), errors, seconds=seconds, round_number=round_number
            )
        if not any(wanted(task) for tasks in new.values() for task in tasks):
            return
        with contextlib.closing(self._executor.pairs(builds, new, wanted)) as measured:
            for outcome in measured:
                if not any(isinstance(problem, MachineFaultError) for problem in outcome.problems):
                    self.entries[key(outcome.task, outcome.round_number)] = (
                        outcome.pair and dataclasses.astuple(outcome.pair),
                        [p and (type(p).__name__, str(p)) for p in outcome.problems],
                        outcome.seconds,
                    )
                    replace_text(self._path, json.dumps(self.entries))
                if len(plan[outcome.round_number]) == 1:
                    self._show(builds, outcome)
                yield outcome

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
