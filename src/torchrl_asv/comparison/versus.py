"""The variants of a benchmark on one commit, from what a user typed to the report."""

import contextlib
from collections.abc import Sequence

import msgspec

from ..builds.builder import Build
from ..engine.context import RunContext
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import FailedError, describe
from ..engine.policies import Judge, UntilDecided
from ..engine.sampler import Measurement
from ..git import revisions
from ..project.project import Project
from ..report import versus as wording
from ..report.model import CaseResult, VersusReport, VersusRow
from ..selection import own_cases, scripts
from ..selection.selection import Selection
from ..selection.variants import Grid
from ..stats.rule import Rule, Verdict
from ..suite.cases import Case
from ..support.budget import Budget
from ..support.clock import clock
from ..support.console import say
from . import rows
from .request import Request
from .running import Run, preparing

SIDES = ("the baseline", "the variant")


def cases_before_building(project: Project, patterns: Sequence[str], grid: Grid) -> list[Case]:
    """The suite's cases and scratch files. It raises for any mistake that shows without a Build."""
    for pattern in filter(scripts.names_script, patterns):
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
            for pattern in filter(scripts.names_script, patterns)
            for values in grid.of_script(pattern)
        ]
        with preparing(budget), builder.checking_imports_with(executor.import_check(cases)):
            build = builder.build(commit)
        others = [pattern for pattern in patterns if not scripts.names_script(pattern)]
        tests = own_cases.of_head(context, build, others, cases)
        paired, notes = grid.paired([*cases, *tests, *programs])
        return wording.concluded(_measure(executor, build, paired, str(grid.over), notes, budget))


def _measure(
    executor: ProcessExecutor,
    build: Build,
    cases: list[Case],
    over: str,
    notes: list[str],
    budget: Budget,
) -> VersusReport:
    executor.pool.cases = cases
    policy, started = UntilDecided(Judge(Rule(len(cases))), insists=True), clock.now()
    request = Request(None, build.commit.revision)
    run = Run(executor, (build, build), request, policy, of_variants=True)
    run.measure([Measurement(case) for case in cases], Selection([]), budget)
    commit = build.commit
    uncommitted = commit.revision == revisions.WORKTREE
    facts = rows.circumstances(executor, None)
    return VersusReport(
        commit=rows.side(commit.repository.commit("HEAD") if uncommitted else commit, build),
        uncommitted=uncommitted,
        over=over,
        seconds=round(clock.now() - started, 1),
        interrupted=run.interrupted,
        notes=notes + run.notes + ([build.warning] if build.warning else []),
        rows=[_row(measurement, row, over) for measurement, row in run.results.items()],
        **{name: facts[name] for name in ("machine", "torch", "device", "hash_seeds")},
    )


def _row(measurement: Measurement, result: CaseResult, over: str) -> VersusRow:
    case = measurement.case
    assert case.baseline
    row = VersusRow(
        **msgspec.structs.asdict(result),
        benchmark=case.family,
        baseline=case.baseline.name,
        baseline_value=case.baseline.parameters[over],
    )
    row.parameters = case.parameters
    if row.not_slower:  # which is no answer here, where a gain is the question
        row.not_slower = False
        row.reason = row.reason or f"too close to call after {row.pairs} pairs"
    if problems := measurement.problems:
        row.reason = describe(problems, SIDES)
        # Neither side is older, so none is `new` or `broken`.
        if row.verdict in (Verdict.NEW, Verdict.BROKEN):
            fails = any(isinstance(problem, FailedError) for problem in problems)
            row.verdict = Verdict.FAILED if fails else Verdict.SKIPPED
    return row
