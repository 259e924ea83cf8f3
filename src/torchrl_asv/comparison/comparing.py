"""A comparison, from the revisions that a user typed to its report."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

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
    ComparisonReport,
    IdenticalReport,
    Report,
    Shard,
    replace,
)
from ..report.statements import ChangedStatement
from ..selection import analyzer, own_cases, shards
from ..selection.analyzer import ChangeAnalyzer
from ..selection.sources import scripts
from ..selection.tests_search import TestSearch
from ..suite import trailers
from ..suite.acceptance import Acceptance
from ..suite.cases import OVERVIEW, Case, Suite
from ..suite.tasks import Reading, Task
from ..support.budget import Budget
from ..support.console import count, say, show_output
from ..support.errors import Error
from ..support.progress import still_at
from ..support.starting import waited
from . import at_size, explaining, limits, reach, rows, sides
from .by_tests import ByTests
from .choosing import Choosing
from .evidence import Evidence
from .judging import Terms
from .overview import Overview
from .request import Request
from .running import Ending, preparing
from .sampling import Sampling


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
        return concluded(comparison.of_change() if by_change else comparison.of_named(cases))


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
    ending: Ending = field(default_factory=Ending)
    _trailer_faults: list[str] = field(default_factory=list)
    _overview: Overview | None = None

    @property
    def _project(self) -> Project:
        return self.executor.context.project

    @property
    def _shard_number(self) -> int:
        return (self._project.settings.shard or (1, 1))[0]

    @property
    def _shard_count(self) -> int:
        return (self._project.settings.shard or (1, 1))[1]

    @property
    def _reading(self) -> Reading:
        return Reading.ONE_CALL if self.request.quick else Reading.COSTS

    def of_named(self, cases: list[Case]) -> ComparisonReport:
        """Measure these cases of the suite, and the tests and scripts that the request names."""
        context, (base, head) = self.executor.context, self.builds
        notes = limits.cases_outside(self._project, self.request, len(cases))
        cases = cases + own_cases.of_head(context, head, self.request.patterns, cases, base.commit)
        with preparing(self.budget):
            copies = scripts.with_own_copies(context, base, head, cases)
        cases, notes = copies.cases, notes + copies.notes
        parts = shards.divide(cases, shards.durations(self._project.suite), self._shard_count)
        tasks = [Task(case, None, self._reading) for case in parts[self._shard_number - 1]]
        evidence = [Evidence(Measurement(task)) for task in tasks]
        sampling, statements = self._sampling(cases, len(cases)), None
        with self.ending.within(self.budget), contextlib.ExitStack() as stack:
            with sampling.then_at_size(lambda: evidence, at_size.scales_of_named):
                is_set = self._project.settings.set == OVERVIEW and not self.request.patterns
                if is_set and not self.request.quick:
                    self._overview = Overview.of(context, sampling, cases, evidence)
                    stack.enter_context(self._overview.first(self.budget))
                    self._overview.decide()
                elif tasks:
                    at_once = count(self.executor.at_once(tasks), "pair")
                    say(f"Comparing {count(len(tasks), 'case')}, {at_once} at a time")
                sampling.gather(evidence)
            sampling.compare_results(evidence)
            if not self.request.quick and analyzer.is_small(base.commit, head.commit):
                statements = self._statements_of([each.case for each in evidence if each.is_timed])
            explaining.explain_all(self.executor, self.builds, evidence)
        return replace(self._report(sampling, evidence, parts, notes), statements=statements)

    def _statements_of(self, cases: Sequence[Case]) -> list[ChangedStatement]:
        reader, (base, head) = ChangeAnalyzer(self.executor.context), self.builds
        statements = reader.statements(base.commit, head.commit)
        executed = reader.executed(statements, head, cases)
        return analyzer.on_lines(statements, {probe for _, probes in executed for probe in probes})

    def of_change(self) -> ComparisonReport:
        """Measure the cases that execute the difference between the Builds."""
        context, (base, head) = self.executor.context, self.builds
        durations = shards.durations(self._project.suite)
        with contextlib.ExitStack() as stack:
            reader, plan = ChangeAnalyzer(context), None
            with preparing(self.budget), still_at("Reading the change"):
                offer = own_cases.with_brought(context, base.commit, head)
                parts = shards.divide_suite(offer.cases, durations, self._shard_count)
                ours = parts[self._shard_number - 1]
                is_broad = not self.request.quick and reader.is_broad(base, head, offer.cases)
            if is_broad and self._project.suite.areas:
                unchosen = [Evidence(Measurement(Task(c, None, self._reading))) for c in ours]
                sampling = self._sampling(offer.cases, len(offer.cases))
                self._overview = Overview.of(context, sampling, offer.cases, unchosen)
            with self.ending.within(self.budget) if self._overview else preparing(self.budget):
                if self._overview:
                    self._overview.measure()
                    self._overview.decide()
                with still_at("Choosing the cases"):
                    survey = stack.enter_context(reader.survey(base, head, ours))
                    plan = [survey.nominees_among(part) for part in parts]
            if plan is None:
                return self._before_choice(sampling, unchosen, offer.notes)
            if not self._overview:
                sampling = self._sampling(offer.cases, sum(map(len, plan)))
            choosing = Choosing(sampling, survey.candidates, survey.advance, self._reading)
            choosing.every_case = bool(self.request.pairs or self.request.quick)
            choosing.first = self._overview.evidence if self._overview else {}
            by_tests = ByTests(
                survey.statements, lambda: reach.unexecuted(survey, choosing.evidence())
            )

            def sampling_with(tests: Sequence[Case]) -> Sampling:
                """A trailer may name one of them."""
                accepted, self._trailer_faults = self._trailers([*offer.cases, *tests])
                sampling.terms = dataclasses.replace(sampling.terms, accepted=accepted)
                return sampling

            def goes_on() -> bool:
                return not (self.request.quick or choosing.has_failed_late())

            def scales_of(chosen: Sequence[Evidence]) -> dict[Case, int]:
                return survey.scales_among([each.case for each in chosen]) if goes_on() else {}

            with self.ending.within(self.budget):
                with sampling.then_at_size(choosing.evidence, scales_of):
                    choosing.run()
                sampling.compare_results(choosing.evidence())
                if self._shard_number == 1 and goes_on():
                    by_tests.run(partial(TestSearch, context, survey), sampling_with)
                measured = choosing.evidence() + by_tests.evidence()
                explaining.explain_all(self.executor, self.builds, measured)
        order = {case: place for place, case in enumerate(ours)}
        evidence = sorted(choosing.evidence(), key=lambda each: order[each.case])
        evidence += by_tests.evidence()
        plan[self._shard_number - 1] = [each.case for each in evidence]
        notes = survey.selection.notes + offer.notes + choosing.notes
        report = self._report(sampling, evidence, plan, notes)
        reach.add_cases(report, survey, by_tests, evidence, ours)
        if not self.request.quick:
            if analyzer.is_small(base.commit, head.commit):
                reach.add_statements(report, survey, by_tests, evidence)
            reach.add_tests(report, by_tests)
        return report

    def _before_choice(
        self, sampling: Sampling, evidence: Sequence[Evidence], notes: list[str]
    ) -> ComparisonReport:
        """The run has ended with the overview, so every other case is open."""
        plan: list[list[Case]] = [[] for _ in range(self._shard_count)]
        plan[self._shard_number - 1] = [each.case for each in evidence]
        report = self._report(sampling, evidence, plan, notes)
        if report.shard:
            report.shard.has_chosen = False
        return report

    def _sampling(self, cases: Sequence[Case], sharers: int) -> Sampling:
        """So many cases of all shards share the run's error rate."""
        policy = self.request.policy(max(1, sharers))
        accepted, self._trailer_faults = self._trailers(cases)
        return Sampling(self.executor, self.builds, policy, Terms(policy.judge.rule, accepted))

    def _report(
        self,
        sampling: Sampling,
        evidence: Sequence[Evidence],
        parts: Sequence[Sequence[Case]],
        notes: list[str],
    ) -> ComparisonReport:
        """`parts` holds each shard's cases."""
        request, (base, head) = self.request, self.builds
        for each in evidence if request.show_output else ():
            for side, output in zip(("base", "head"), each.own.outputs, strict=True):
                show_output(each.case.name, side, output)
        plan = [{case.name: list(case.upstream_ids) for case in part} for part in parts]
        has_shares = bool(self._overview and self._overview.has_shares)
        notes = notes + limits.of_run(self._project, request, self.builds, has_shares=has_shares)
        report = ComparisonReport(
            base=rows.side(base.commit, base),
            head=rows.side(head.commit, head),
            notes=self.notes + self._trailer_faults + notes + self.ending.notes,
            seconds=waited(),
            floor=sampling.terms.rule.floor,
            margin=sampling.terms.rule.margin,
            quick=request.quick,
            interrupted=self.ending.interrupted,
            shard=Shard(self._shard_number, plan) if self._project.settings.shard else UNSET,
            cases=rows.of_cases(evidence, sampling.terms, sampling.policy),
            **rows.circumstances(self.executor, request.machine),
        )
        previous = files.previous_ratios(report.base, report.device)
        for row in report.cases:
            row.previous = previous.get(row.name)
            if not request.samples:
                row.samples = UNSET
        if self._overview:
            self._overview.add_to(report)
        return report

    def _trailers(self, cases: Sequence[Case]) -> tuple[list[Acceptance], list[str]]:
        """The slowdowns that the commits accept, and what is wrong with any other trailer."""
        base, head = (build.commit for build in self.builds)
        suite = Suite(self._project.suite_folder, (*self._project.suite.cases, *cases))
        return trailers.read(head.repository, f"{base.hash}..{head.hash}", suite)
