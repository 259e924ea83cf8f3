"""The variants of a benchmark on one commit, from what a user typed to the report."""

import contextlib
from collections.abc import Sequence

import msgspec

from ..builds.builder import Build
from ..engine.context import RunContext
from ..engine.executor import ProcessExecutor
from ..engine.policies import Judge, UntilDecided
from ..engine.sampler import Measurement
from ..git import revisions
from ..project.project import Project
from ..report import versus as wording
from ..report.model import CaseResult, VersusReport, VersusRow
from ..selection import own_cases
from ..selection.sources import scripts
from ..selection.variants import Grid
from ..stats.rule import Rule
from ..suite.cases import Case
from ..suite.tasks import Task
from ..support.budget import Budget
from ..support.console import count, say
from ..support.starting import waited
from . import rows
from .evidence import Evidence
from .judging import Terms
from .running import Ending, preparing
from .sampling import Sampling


def cases_before_building(project: Project, patterns: Sequence[str], grid: Grid) -> list[Case]:
    """The suite's cases and scratch files. It raises for any mistake that shows without a Build."""
    for pattern in filter(scripts.Scripts().claims, patterns):
        grid.of_script(pattern)
    cases = own_cases.of_suite(project, patterns)
    if not any(map(own_cases.needs_commit, patterns)):
        grid.paired(cases)
    return cases


def compare(
    context: RunContext,
    revision: str | None,
    patterns: Sequence[str],
    grid: Grid,
    cases: list[Case],
) -> VersusReport:
    """The project must be locked."""
    project = context.project
    budget = Budget(project.settings.budget)
    with project.cache.scratch() as scratch, contextlib.ExitStack() as stack:
        say(f"Repository {project.repository.location}")
        if revision is None and not project.repository.has_work_tree:
            revision = project.branches[0]
        commit = revisions.one(project.repository, revision or revisions.WORKTREE, scratch)
        context = context.for_commit(commit)
        builder = context.environment.builder
        executor = stack.enter_context(ProcessExecutor(context, cases))
        programs = [
            scripts.case_of(project, commit, pattern, values)
            for pattern in filter(scripts.Scripts().claims, patterns)
            for values in grid.of_script(pattern)
        ]
        with preparing(budget), builder.checking_imports_with(executor.import_check(cases)):
            build = builder.build(commit)
        others = [pattern for pattern in patterns if not scripts.Scripts().claims(pattern)]
        tests = own_cases.of_head(context, build, others, cases)
        paired, notes = grid.paired([*cases, *tests, *programs])
        return wording.concluded(_measure(executor, build, paired, str(grid.over), notes, budget))


def _measure(
    executor: ProcessExecutor,
    build: Build,
    tasks: list[Task],
    over: str,
    notes: list[str],
    budget: Budget,
) -> VersusReport:
    policy = UntilDecided(Judge(Rule(len(tasks))), insists=True)
    evidence = [Evidence(Measurement(task)) for task in tasks]
    terms, ending = Terms(policy.judge.rule, of_variants=True), Ending()
    with ending.within(budget):
        at_once = count(executor.at_once(tasks), "pair")
        say(f"Comparing {count(len(tasks), 'case')}, {at_once} at a time")
        sampling = Sampling(executor, (build, build), policy, terms)
        sampling.gather(evidence)
        sampling.compare_results(evidence)
    if figure := executor.context.project.settings.figure:
        notes.append(str(figure))
    results = rows.of_cases(evidence, terms, policy)
    commit = build.commit
    uncommitted = commit.revision == revisions.WORKTREE
    facts = rows.circumstances(executor, None)
    return VersusReport(
        commit=rows.side(commit.repository.commit("HEAD") if uncommitted else commit, build),
        uncommitted=uncommitted,
        over=over,
        seconds=waited(),
        interrupted=ending.interrupted,
        notes=notes + ending.notes + ([build.warning] if build.warning else []),
        rows=[_row(task, row, over) for task, row in zip(tasks, results, strict=True)],
        **{name: facts[name] for name in ("machine", "torch", "device", "hash_seeds")},
    )


def _row(task: Task, result: CaseResult, over: str) -> VersusRow:
    baseline, variant = task.sides
    result.parameters = variant.parameters
    return VersusRow(
        **msgspec.structs.asdict(result),
        benchmark=variant.family,
        baseline=baseline.name,
        baseline_value=baseline.parameters[over],
    )
