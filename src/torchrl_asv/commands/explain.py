"""`torchrl-asv explain`: the whole difference between two commits' profiles of a case."""

from collections.abc import Sequence

from ..comparison.sides import build_both, of_their_time, resolve
from ..engine.context import RunContext
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import NotMeasuredError
from ..engine.profiling import Question
from ..report import output, profiles
from ..selection import own_cases
from ..selection.sources import scripts
from ..suite.tasks import Task
from ..support.console import say
from ..support.errors import Error


def explain(context: RunContext, base: str, head: str, patterns: Sequence[str]) -> None:
    project = context.project
    cases = own_cases.of_suite(project, patterns)
    with project.exclusive(), project.cache.scratch() as scratch:
        ends = resolve(context, base, head, scratch)
        context = of_their_time(context, ends, "torchrl-asv explain", patterns)
        builds = build_both(context, ends)
        cases += own_cases.of_head(context, builds[1], patterns, cases, ends.base)
        copies = scripts.with_own_copies(context, builds[0], builds[1], cases)
        for note in copies.notes:
            say(note)
        cases = copies.cases
        tasks = [Task(case, project.settings.measure) for case in cases]
        with ProcessExecutor(context, cases) as executor:
            servers = executor.servers(builds, tasks)
            for task in tasks:
                say(f"Profiling {task.case.name}")
                files = [profiles.path_of(task, f"{side}.prof") for side in ("base", "head")]
                try:
                    found = servers.explain(task, Question(files=files))
                except NotMeasuredError as problem:
                    raise Error(f"{task.case.name} does not run on both sides: {problem}") from None
                if found.profiles:
                    page = profiles.save_difference(task, [b.commit.label for b in builds], found)
                    files = [page, *profiles.save_samples(task, found.profiles), *files]
                output.show(f"{profiles.difference(task, found)}\n{profiles.listing(files)}")
