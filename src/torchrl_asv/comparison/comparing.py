"""A comparison, from the revisions that a user typed to its report."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import UNSET

from ..builds.builder import Build
from ..engine.context import RunContext
from ..engine.executor import ProcessExecutor
from ..engine.sampler import Measurement
from ..git.revisions import Ends
from ..project.project import Project
from ..report import files
from ..report.conclusion import concluded
from ..report.model import (
    CaseResult,
    ComparisonReport,
    IdenticalReport,
    LeftOut,
    Report,
    Shard,
    replace,
)
from ..selection import analyzer, own_cases, shards
from ..selection.selection import Selection
from ..stats.findings import State
from ..stats.measures import Measure
from ..stats.rule import Verdict
from ..suite import trailers
from ..suite.acceptance import Acceptance
from ..suite.cases import Case, Suite
from ..suite.tasks import Reading, Task
from ..support.budget import Budget
from ..support.clock import clock
from ..support.console import count, say, show_output
from ..support.errors import Error
from . import explaining, rows, sides
from .evidence import Evidence
from .judging import Terms
from .request import Request
from .running import Ending, gather, preparing
from .sampling import Sampling

# `same` cannot be shown for a time within less than this, because of `rule.SYSTEMATIC`.
FINEST_FACTOR = 1.015
# Renewing old footprints may take this much of a budget.
TRACING_SHARE = 0.25


def cases_before_building(project: Project, request: Request) -> list[Case]:
    """The suite's cases that the request names; or all of them, where the change is to choose."""
    if not project.chooses_by_change(request.patterns):
        return own_cases.of_suite(project, request.patterns)
    if not (cases := project.runnable()):
        raise Error(f"{project.suite_folder} has no cases for {project.settings.device}. Add one.")
    return cases


def compare(context: RunContext, request: Request, cases: list[Case]) -> Report:
    """Build both sides and measure them. The project must be locked."""
    budget = Budget(context.project.settings.budget)
    with context.project.cache.scratch() as scratch:
        ends = sides.resolve(context, request.base, request.head, scratch)
        if sides.identical(context, ends):
            return _identical(ends)
        context = sides.of_their_time(context, ends, "asv continuous", request.patterns)
        return _compare(context, request, cases, ends, budget)


def _compare(
    context: RunContext,
    request: Request,
    cases: list[Case],
    ends: Ends,
    budget: Budget,
) -> Report:
    by_change = context.project.chooses_by_change(request.patterns)
    with ProcessExecutor(context, cases) as executor:
        check = executor.import_check([] if by_change else cases)
        with preparing(budget), context.environment.builder.checking_imports_with(check):
            builds = sides.build_both(context, ends)
        if builds[0].folders == builds[1].folders:
            return _identical(ends)
        comparison = Comparison(executor, request, builds, ends.notes, budget)
        return concluded(comparison.of_change(cases) if by_change else comparison.of_named(cases))


def _identical(ends: Ends) -> IdenticalReport:
    return IdenticalReport(base=rows.side(ends.base), head=rows.side(ends.head), notes=ends.notes)


@dataclass
class Comparison:
    executor: ProcessExecutor
    request: Request
    builds: Sequence[Build]
    # What a reader must know about the choice of revisions.
    notes: list[str]
    budget: Budget

    @property
    def _project(self) -> Project:
        return self.executor.context.project

    @property
    def _shard_count(self) -> int:
        return (self._project.settings.shard or (1, 1))[1]

    def of_named(self, cases: list[Case]) -> ComparisonReport:
        """Measure these cases of the suite, and the tests and scripts that the request names."""
        notes = self._cases_outside(len(cases))
        tests = own_cases.of_head(
            self.executor.context, self.builds[1], self.request.patterns, cases
        )
        durations = shards.durations(self._project.suite)
        parts = shards.divide(cases + tests, durations, self._shard_count)
        return self._measure(parts, notes, Selection([]))

    def of_change(self, cases: list[Case]) -> ComparisonReport:
        """Measure the cases that the difference between the Builds reaches."""
        base, head = self.builds
        with preparing(self.budget):
            seconds = self.budget.left * TRACING_SHARE
            selection = analyzer.select(self.executor.context, base, head, seconds=seconds)
        traced = {} if self.request.quick else selection.traced
        chosen = selection.chosen | traced
        candidates = list(dict.fromkeys([*cases, *chosen]))
        durations = shards.durations(self._project.suite)
        parts = shards.divide_chosen(chosen, candidates, durations, self._shard_count)
        report = self._measure(parts, selection.notes, selection)
        by_name = {case.name: case for case in chosen}
        for row in report.cases:
            row.because = chosen[by_name[row.name]]
            row.runs = selection.runs.get(by_name[row.name], [])
            row.sets_up = selection.sets_up.get(by_name[row.name], [])
        report.cases += [
            CaseResult(
                name=case.name,
                upstream_ids=list(case.upstream_ids),
                verdict=Verdict.SKIPPED,
                finding=State.NOT_APPLICABLE,
                reason="the change does not reach it",
                unaffected=True,
            )
            for case in cases
            if case.set == "core" and case not in selection.chosen
        ]
        left_out = [LeftOut(c.name, c.compiles) for c in selection.left_out if c not in traced]
        leads = {"tests": selection.tests, "without_test": selection.without_test}
        return replace(report, changed=selection.changed, left_out=left_out, **leads)

    def _measure(
        self, parts: Sequence[list[Case]], notes: list[str], selection: Selection
    ) -> ComparisonReport:
        """Measure this shard. `parts` holds each shard's cases."""
        executor = self.executor
        request = self.request
        base, head = self.builds
        policy = request.policy(max(1, sum(map(len, parts))), selection.cases_by_edit)
        shard = self._project.settings.shard
        cases = parts[shard[0] - 1 if shard else 0]
        reading = Reading.ONE_CALL if request.quick else Reading.COSTS
        tasks = [
            Task(case, Measure.GRAPH_BREAKS if case in selection.traced else None, reading)
            for case in cases
        ]
        evidence = [Evidence(Measurement(task)) for task in tasks]
        started = clock.now()
        accepted, faults = self._trailers(cases)
        terms, ending = Terms(policy.judge.rule, accepted), Ending()
        with ending.within(self.budget):
            if tasks:
                at_once = count(executor.at_once(tasks), "pair")
                say(f"Comparing {count(len(tasks), 'case')}, {at_once} at a time")
            gather(Sampling(executor, self.builds, policy), evidence, terms, selection)
            explaining.explain_all(executor, self.builds, evidence)
        for each in evidence if request.show_output else ():
            for side, output in zip(("base", "head"), each.own.outputs, strict=True):
                show_output(each.case.name, side, output)
        plan = [{case.name: list(case.upstream_ids) for case in part} for part in parts]
        report = ComparisonReport(
            base=rows.side(base.commit, base),
            head=rows.side(head.commit, head),
            notes=self.notes + notes + self._limits() + faults + ending.notes,
            seconds=round(clock.now() - started, 1),
            floor=policy.judge.rule.floor,
            margin=policy.judge.rule.margin,
            quick=request.quick,
            interrupted=ending.interrupted,
            shard=Shard(shard[0], plan) if shard else UNSET,
            cases=rows.of_cases(evidence, terms, policy),
            **rows.circumstances(executor, request.machine),
        )
        previous = files.previous_ratios(report.base, report.device)
        for row in report.cases:
            row.previous = previous.get(row.name)
            if not request.samples:
                row.samples = UNSET
        return report

    def _trailers(self, cases: Sequence[Case]) -> tuple[list[Acceptance], list[str]]:
        """The slowdowns that the commits accept, and what is wrong with any other trailer."""
        base, head = (build.commit for build in self.builds)
        suite = Suite(self._project.suite_folder, (*self._project.suite.cases, *cases))
        return trailers.read(head.repository, f"{base.hash}..{head.hash}", suite)

    def _limits(self) -> list[str]:
        """What a reader must know that this comparison cannot show."""
        base, head = self.builds
        notes = [build.warning for build in self.builds if build.warning]
        if figure := self._project.settings.figure:
            notes.append(str(figure))
        if base.tensordict != head.tensordict:
            notes.append(
                "The sides have different tensordicts, so a change may come from either package."
            )
        if base.runtime != head.runtime:
            old, new = (build.runtime.version("torch") for build in self.builds)
            notes.append(f"The sides have torch {old} and {new}.")
        if self.request.factor and self.request.factor < FINEST_FACTOR:
            notes.append(
                f"Times are seldom shown to be `same` with a --factor under {FINEST_FACTOR}."
            )
        return notes

    def _cases_outside(self, chosen: int) -> list[str]:
        """A note on how many of the suite's cases were not asked for, if there are any."""
        settings = self._project.settings
        if not (left_out := len(self._project.suite.cases) - chosen):
            return []
        chooser = "-b" if self.request.patterns else f"TORCHRL_ASV_SET={settings.set}"
        device = "" if settings.device == "cpu" else f" on {settings.device}"
        return [f"Not run: {count(left_out, 'case')} of the suite outside {chooser}{device}."]
