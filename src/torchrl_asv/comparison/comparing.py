"""A comparison, from the revisions that a user typed to its report."""

import contextlib
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial

from msgspec import UNSET

from ..builds.builder import Build
from ..engine.context import RunContext
from ..engine.executor import ProcessExecutor
from ..engine.outcomes import NotMeasuredError
from ..engine.policies import Judge, UntilCount
from ..engine.progress import measure
from ..engine.sampler import Measurement
from ..project.project import Project
from ..report import files
from ..report.conclusion import concluded
from ..report.model import (
    CaseResult,
    Change,
    ComparisonReport,
    IdenticalReport,
    LeftOut,
    Report,
    Shard,
    replace,
)
from ..search.evidence import sign
from ..selection import analyzer, own_cases, shards
from ..stats.measures import TRACED, Measure
from ..stats.rule import CHANGES, Verdict
from ..suite import acceptance, trailers
from ..suite.acceptance import Acceptance
from ..suite.cases import Case, Suite
from ..support.clock import clock
from ..support.console import count, say, show_output
from ..support.errors import Error
from ..support.progress import Progress
from . import rows, sides
from .following_up import FollowUp
from .request import Request
from .sampling import sample_with_costs

# `same` cannot be shown for a time within less than this, because of `rule.SYSTEMATIC`.
FINEST_FACTOR = 1.015
# A profile of the calls says nothing of these. Their witnesses name the cause.
UNPROFILED = (Measure.IMPORT, Measure.THREADS, *TRACED)


def cases_before_building(project: Project, request: Request) -> list[Case]:
    """The suite's cases that the request names; or all of them, where the change is to choose."""
    if not project.chooses_by_change(request.patterns):
        return own_cases.of_suite(project, request.patterns)
    if not (cases := project.runnable()):
        raise Error(f"{project.suite_folder} has no cases for {project.settings.device}. Add one.")
    return cases


def compare(context: RunContext, request: Request, cases: list[Case]) -> Report:
    """Build both sides and measure them. The project must be locked."""
    by_change = context.project.chooses_by_change(request.patterns)
    with (
        context.project.cache.scratch() as scratch,
        ProcessExecutor(context, cases, request.quick) as executor,
    ):
        ends = sides.resolve(context, request.base, request.head, scratch)
        builds = None
        if not sides.identical(context, ends):
            check = executor.import_check([] if by_change else cases)
            with context.environment.builder.checking_imports_with(check):
                builds = sides.build_both(context, ends)
        if builds is None or builds[0].folders == builds[1].folders:
            base, head = rows.side(ends.base), rows.side(ends.head)
            return IdenticalReport(base=base, head=head, notes=ends.notes)
        comparison = Comparison(executor, request, builds, ends.notes)
        return concluded(comparison.of_change(cases) if by_change else comparison.of_named(cases))


@dataclass
class Comparison:
    executor: ProcessExecutor
    request: Request
    builds: Sequence[Build]
    # What a reader must know about the choice of revisions.
    notes: list[str]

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
        return self._measure(shards.divide(cases + tests, durations, self._shard_count), notes)

    def of_change(self, cases: list[Case]) -> ComparisonReport:
        """Measure the cases that the difference between the Builds reaches."""
        selection = analyzer.select(self.executor.context, self.builds[0], self.builds[1])
        traced = {} if self.request.quick else selection.traced
        chosen = selection.chosen | traced
        candidates = list(dict.fromkeys([*cases, *chosen]))
        durations = shards.durations(self._project.suite)
        parts = shards.divide_chosen(chosen, candidates, durations, self._shard_count)
        parts = [
            [case.under(Measure.GRAPH_BREAKS) if case in traced else case for case in part]
            for part in parts
        ]
        report = self._measure(parts, selection.notes, selection.cases_by_edit)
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
        self, parts: Sequence[list[Case]], notes: list[str], edits: Sequence[Set[Case]] = ()
    ) -> ComparisonReport:
        """Measure this shard. `parts` holds each shard's cases, and `edits` each edit's."""
        executor = self.executor
        request = self.request
        base, head = self.builds
        policy = request.policy(max(1, sum(map(len, parts))), edits)
        shard = self._project.settings.shard
        cases = executor.pool.cases = parts[shard[0] - 1 if shard else 0]
        measurements = [Measurement(case) for case in cases]
        started = clock.now()
        accepted, faults = self._trailers(cases)
        results, interrupted = None, True
        with contextlib.suppress(KeyboardInterrupt):  # Ctrl-C reports what is known
            if cases:
                at_once = count(executor.at_once(cases), "pair")
                say(f"Comparing {count(len(cases), 'case')}, {at_once} at a time")
                sample_with_costs(executor, self.builds, measurements, policy)
            results = [rows.case_result(each, policy, request) for each in measurements]
            by_measurement = dict(zip(measurements, results, strict=True))
            self._time_new(by_measurement, policy.judge)
            accepts = partial(acceptance.covers, accepted)
            follow_up = FollowUp(executor, self.builds, policy.judge.rule, by_measurement, accepts)
            follow_up.run()
            worse = {c: row for c, row in follow_up.worse.items() if c.measure not in UNPROFILED}
            self._explain({**dict(zip(cases, results, strict=True)), **worse})
            interrupted = False
        if request.show_output:
            for measurement in measurements:
                for side, output in zip(("base", "head"), measurement.outputs, strict=True):
                    show_output(measurement.case.name, side, output)
        plan = [{case.name: list(case.upstream_ids) for case in part} for part in parts]
        report = ComparisonReport(
            base=rows.side(base.commit, base),
            head=rows.side(head.commit, head),
            notes=self.notes + notes + self._limits() + faults,
            seconds=round(clock.now() - started, 1),
            floor=policy.judge.rule.floor,
            margin=policy.judge.rule.margin,
            quick=request.quick,
            interrupted=interrupted,
            shard=Shard(shard[0], plan) if shard else UNSET,
            cases=results or [rows.case_result(each, policy, request) for each in measurements],
            **rows.circumstances(executor, request.machine),
        )
        previous = files.previous_ratios(report.base, report.device)
        for row in report.cases:
            row.previous = previous.get(row.name)
            _apply_trailers(row, accepted)
        return report

    def _time_new(self, results: Mapping[Measurement, CaseResult], judge: Judge) -> None:
        """A case that base cannot run gets one pair with head on both sides."""
        new = {
            Measurement(each.case): row
            for each, row in results.items()
            if row.verdict == Verdict.NEW and not (each.case.measure or self.request.quick)
        }
        if new:
            say(f"Timing {count(len(new), 'new case')} on head")
            measure(self.executor, [self.builds[1]] * 2, list(new), UntilCount(judge))
        for measurement, row in new.items():
            rows.add_head(row, measurement)

    def _explain(self, results: Mapping[Case, Change]) -> None:
        """Profile each changed case on both sides, and put the cause into its row."""
        if not (changed := [case for case, row in results.items() if row.verdict in CHANGES]):
            return
        servers = self.executor.servers(self.builds, changed)
        with Progress() as progress:
            for done, case in enumerate(changed):
                progress.show(f"Profiling changed case {done + 1} of {len(changed)}")
                row = results[case]
                try:
                    row.why = rows.why(case, servers.explain(case, sign(row.verdict)))
                except NotMeasuredError as problem:
                    row.reason = row.reason or f"no profile: {problem}"

    def _trailers(self, cases: Sequence[Case]) -> tuple[list[Acceptance], list[str]]:
        """The slowdowns that the commits accept, and what is wrong with any other trailer."""
        base, head = (build.commit for build in self.builds)
        suite = Suite(self._project.suite_folder, (*self._project.suite.cases, *cases))
        return trailers.read(head.repository, f"{base.hash}..{head.hash}", suite)

    def _limits(self) -> list[str]:
        """What a reader must know that this comparison cannot show."""
        base, head = self.builds
        notes = [build.warning for build in self.builds if build.warning]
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


def _apply_trailers(row: CaseResult, accepted: Sequence[Acceptance]) -> None:
    if not (found := acceptance.for_case(accepted, row.name)):
        return
    if row.verdict == Verdict.SLOWER:
        row.accepted = found.covers(row.judgement.as_cost().ratio)
    if row.verdict == Verdict.SLOWER or any(each.worse for each in row.measures.values()):
        row.acceptance = str(found)
