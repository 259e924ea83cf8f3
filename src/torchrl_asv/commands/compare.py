"""`asv continuous`: the paired comparison of two commits, and its report."""

import contextlib
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import partial

from msgspec import UNSET

from ..builds.builder import Build
from ..engine import policies
from ..engine.executor import ProcessExecutor
from ..engine.launch import Launch
from ..engine.outcomes import (
    FailedError,
    KilledError,
    MachineFaultError,
    NotMeasuredError,
    describe,
)
from ..engine.progress import measure
from ..engine.sampler import Measurement
from ..project.settings import AFFECTED
from ..report import comparison, files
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
from ..search.evidence import sign
from ..stats import rule
from ..stats.rule import CHANGES, Rule, Verdict
from ..suite import acceptance, shards, trailers
from ..suite.cases import Case, Suite
from ..support.clock import clock
from ..support.console import count, say, show_output
from ..support.errors import Error
from ..support.progress import Progress
from . import affected, own_cases, reporting
from .ends import build_both, identical, resolve

# `same` cannot be shown for a time within less than this, because of `rule.SYSTEMATIC`.
FINEST_FACTOR = 1.015


@dataclass(frozen=True)
class Request:
    base: str | None
    head: str
    patterns: Sequence[str] = ()
    factor: float | None = None
    pairs: int | None = None
    quick: bool = False
    machine: str | None = None
    show_output: bool = False
    samples: bool = True
    by_name: bool = False
    expand: bool = False

    def __post_init__(self) -> None:
        if self.factor is not None and not 1 <= self.factor < 1e9:
            raise Error(
                f"--factor is {self.factor}. Give 1 or more: 1.1 ignores changes below 10%."
            )
        if self.pairs is not None and self.pairs < rule.PAIRS_FOR_CHANGE:
            raise Error(
                f"-a rounds={self.pairs} is too few process pairs to prove a change."
                f" Give {rule.PAIRS_FOR_CHANGE} or more, or leave it out."
            )

    def policy(self, cases: int, edits: Sequence[Set[Case]] = ()) -> policies.UntilCount:
        """`cases` counts those of all shards, which share one error rate."""
        floor, margin = self.factor or rule.DEFAULT_FLOOR, self.factor or rule.DEFAULT_MARGIN
        if self.pairs or self.quick:
            judge = policies.Judge(Rule(cases, floor, margin, looks=1))
            return policies.UntilCount(judge, 1 if self.quick else self.pairs or 1)
        return policies.UntilDecided(
            policies.Judge(Rule(cases, floor, margin)), insists=True, edits=edits
        )


def compare(launch: Launch, request: Request) -> int:
    project = launch.project
    by_change = project.settings.set == AFFECTED and not request.patterns
    cases = project.runnable() if by_change else own_cases.of_suite(project, request.patterns)
    if by_change and not cases:
        raise Error(f"{project.suite_folder} has no cases for {project.settings.device}. Add one.")
    with (
        project.exclusive(),
        project.cache.scratch() as scratch,
        ProcessExecutor(launch, cases, request.quick) as executor,
    ):
        files.retire()
        ends, builds = resolve(launch, request.base, request.head, scratch), None
        if not identical(launch, ends):
            with launch.environment.builder.proving_with(
                executor.prover([] if by_change else cases)
            ):
                builds = build_both(launch, ends)
        if builds is None or builds[0].folders == builds[1].folders:
            base, head = map(reporting.side, (ends.base, ends.head))
            report: Report = IdenticalReport(base=base, head=head, notes=ends.notes)
        elif by_change:
            report = _compare_affected(executor, request, builds, cases, ends.notes)
        else:
            notes = ends.notes + _outside(launch, request, len(cases))
            cases += own_cases.of_head(launch, builds[1], request.patterns, cases)
            parts = shards.divide(cases, shards.durations(project.suite), _shards(launch))
            report = concluded(_compare(executor, request, builds, parts, notes))
        shown = partial(comparison.sections, by_name=request.by_name, expand=request.expand)
        return files.present(report, comparison.sections, shown)


def _shards(launch: Launch) -> int:
    return (launch.project.settings.shard or (1, 1))[1]


def _compare_affected(
    executor: ProcessExecutor,
    request: Request,
    builds: Sequence[Build],
    cases: list[Case],
    notes: list[str],
) -> ComparisonReport:
    launch = executor.launch
    selection, durations = (
        affected.select(launch, builds[0], builds[1]),
        shards.durations(launch.project.suite),
    )
    parts = shards.divide_chosen(
        selection.chosen,
        list(dict.fromkeys([*cases, *selection.chosen])),
        durations,
        _shards(launch),
    )
    report = _compare(
        executor, request, builds, parts, notes + selection.notes, selection.cases_by_edit
    )
    by_name = {case.name: case for case in selection.chosen}
    for row in report.cases:
        row.because, row.runs = (
            selection.chosen[by_name[row.name]],
            selection.runs[by_name[row.name]],
        )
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
    left_out = [LeftOut(case.name, case.compiles) for case in selection.left_out]
    return concluded(
        replace(report, changed=selection.changed, left_out=left_out, tests=selection.tests)
    )


def _compare(
    executor: ProcessExecutor,
    request: Request,
    builds: Sequence[Build],
    parts: Sequence[list[Case]],
    notes: list[str],
    edits: Sequence[Set[Case]] = (),
) -> ComparisonReport:
    """`parts` holds the cases of each shard, and `edits` those of each edit."""
    launch = executor.launch
    policy, shard = (
        request.policy(max(1, sum(map(len, parts))), edits),
        launch.project.settings.shard,
    )
    plan = [{case.name: list(case.upstream_ids) for case in part} for part in parts]
    if cases := parts[shard[0] - 1 if shard else 0]:
        say(f"Comparing {count(len(cases), 'case')}, {count(executor.jobs, 'pair')} at a time")
    executor.pool.cases = cases
    measurements, rows = [Measurement(case) for case in cases], None
    started, interrupted = clock.now(), True
    with contextlib.suppress(KeyboardInterrupt):
        if cases:
            measure(executor, builds, measurements, policy)
        rows = [result(measurement, policy, request) for measurement in measurements]
        _explain(executor, builds, dict(zip(cases, rows, strict=True)))
        interrupted = False
    for measurement in measurements if request.show_output else ():
        for side, output in zip(("base", "head"), measurement.outputs, strict=True):
            show_output(measurement.case.name, side, output)
    report = ComparisonReport(
        base=reporting.side(builds[0].commit, builds[0]),
        head=reporting.side(builds[1].commit, builds[1]),
        notes=notes + _limits(request, builds),
        seconds=round(clock.now() - started, 1),
        floor=policy.judge.rule.floor,
        margin=policy.judge.rule.margin,
        quick=request.quick,
        interrupted=interrupted,
        shard=Shard(shard[0], plan) if shard else UNSET,
        cases=rows or [result(measurement, policy, request) for measurement in measurements],
        **reporting.circumstances(executor, request.machine),
    )
    previous = files.previous_ratios(report.base, report.device)
    for row in report.cases:
        row.previous = previous.get(row.name)
    _accept(
        report, builds, Suite(launch.project.suite_folder, (*launch.project.suite.cases, *cases))
    )
    return report


def _accept(report: ComparisonReport, builds: Sequence[Build], suite: Suite) -> None:
    base, head = (build.commit for build in builds)
    accepted, faults = trailers.read(head.repository, f"{base.hash}..{head.hash}", suite)
    report.notes += faults
    for row in (row for row in report.cases if row.verdict == Verdict.SLOWER):
        if trailer := acceptance.for_case(accepted, row.name):
            row.accepted, row.acceptance = (
                trailer.covers(row.judgement.as_cost().ratio),
                str(trailer),
            )


def _limits(request: Request, builds: Sequence[Build]) -> list[str]:
    """What a reader must know that this comparison cannot show."""
    notes = [build.warning for build in builds if build.warning]
    if builds[0].tensordict != builds[1].tensordict:
        notes.append(
            "The sides have different tensordicts, so a change may come from either package."
        )
    if builds[0].runtime != builds[1].runtime:
        notes.append(
            "The sides have torch {} and {}.".format(*(b.runtime.version("torch") for b in builds))
        )
    if (request.factor or FINEST_FACTOR) < FINEST_FACTOR:
        notes.append(f"Times are seldom shown to be `same` with a --factor under {FINEST_FACTOR}.")
    return notes


def _outside(launch: Launch, request: Request, chosen: int) -> list[str]:
    settings, left_out = launch.project.settings, len(launch.project.suite.cases) - chosen
    chooser = "-b" if request.patterns else f"TORCHRL_ASV_SET={settings.set}"
    device = "" if settings.device == "cpu" else f" on {settings.device}"
    note = f"Not run: {count(left_out, 'case')} of the suite outside {chooser}{device}."
    return [note] if left_out else []


def result(measurement: Measurement, policy: policies.UntilCount, request: Request) -> CaseResult:
    case, pairs, problems = measurement.case, measurement.pairs, measurement.problems
    shown = Measurement(case) if request.quick else measurement
    row = CaseResult(
        name=case.name,
        upstream_ids=list(case.upstream_ids),
        seconds=round(measurement.seconds, 2),
        samples=shown.pairs if request.samples else UNSET,
        **reporting.values(shown),
    )
    if problems:
        return _without_value(measurement, row)
    if policy.pairs_wanted(measurement):
        row.verdict, row.reason = Verdict.UNDECIDED, "not finished" if pairs else "not run"
    elif request.quick:
        row.reason = "it runs; --quick measures nothing"
    elif row.verdict == Verdict.UNDECIDED:
        row.reason = _why_undecided(measurement, policy)
    if pairs and (failures := measurement.failures):
        tries = f"in {len(failures)} of {measurement.tries} tries {describe(failures[0].problems)}"
        row.flaky, row.reason = True, "; ".join(filter(None, [row.reason, f"flaky: {tries}"]))
    return row


def _why_undecided(measurement: Measurement, policy: policies.UntilCount) -> str:
    judgement, pairs = measurement.judgement, len(measurement.pairs)
    if judgement.suspicious:
        likely = Verdict.SLOWER if (judgement.as_cost().ratio or 1) > 1 else Verdict.FASTER
        return f"probably {likely}; needs more pairs than {pairs}"
    reason = f"too close to call after {pairs} pairs"
    if pairs >= policy.most_pairs(measurement):
        return reason
    if policy.hopeless(measurement):
        return f"{reason}, which scatter too much for more to help"
    return f"{reason}, which used up its time"


def _without_value(measurement: Measurement, row: CaseResult) -> CaseResult:
    problems = measurement.problems or ()
    row.reason = describe(problems) + f" (after {count(row.pairs, 'pair')})" * bool(row.pairs)
    row.machine_fault = any(isinstance(problem, MachineFaultError) for problem in problems)
    # When head alone is killed, each time beside a base that runs, head is the cause.
    if measurement.broken and (isinstance(problems[1], KilledError) or not row.machine_fault):
        verdict, row.machine_fault = Verdict.BROKEN, False
    elif row.pairs:
        return replace(row, verdict=Verdict.UNDECIDED, flaky=True)
    elif any(isinstance(p, FailedError) for f in measurement.failures for p in f.problems):
        verdict = Verdict.FAILED
    else:
        verdict = Verdict.SKIPPED if problems[1] else Verdict.NEW
    return replace(row, verdict=verdict, ratio=None, low=None, high=None)


def _explain(
    executor: ProcessExecutor, builds: Sequence[Build], rows: dict[Case, CaseResult]
) -> None:
    if not (changed := [case for case, row in rows.items() if row.verdict in CHANGES]):
        return
    servers = executor.servers(builds, changed)
    with Progress() as progress:
        for done, case in enumerate(changed):
            progress.show(f"Profiling changed case {done + 1} of {len(changed)}")
            try:
                rows[case].why = reporting.why(
                    case, servers.explain(case, sign(rows[case].verdict))
                )
            except NotMeasuredError as problem:
                rows[case].reason = rows[case].reason or f"no profile: {problem}"
