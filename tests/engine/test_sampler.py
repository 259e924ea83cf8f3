"""The shipped sampler and policies, on simulated noise and faults, with no processes."""

import itertools
import random

import pytest
import simulate
from simulate import SimulatedExecutor, case, comparison, normal

from torchrl_asv.engine.outcomes import (
    FailedError,
    KilledError,
    MachineFaultError,
    SkippedError,
    TimedOutError,
)
from torchrl_asv.engine.policies import Judge, UntilPrecise
from torchrl_asv.engine.sampler import Measurement, sample
from torchrl_asv.report.comparison import sections
from torchrl_asv.stats.rule import Rule
from torchrl_asv.suite.tasks import Task
from torchrl_asv.worker.protocol import Costs, Measure

FAILS, SKIPS = FailedError("it raised"), SkippedError("API absent")


def giving(*first, then=1.0):
    return itertools.chain(first, itertools.repeat(then)).__next__


def steady(cases):
    return [giving() for _ in range(cases)]


@pytest.mark.parametrize(("cases", "noisy", "runs"), [(108, 10, 100), (10, 10, 300), (1, 1, 500)])
def test_false_alarms_are_rare(cases, noisy, runs):
    assert simulate.false_alarms(runs, cases, noisy)[0] <= 0.02


def test_noisy_measures_add_no_false_alarms():
    assert simulate.false_alarms(50, 3, 0, with_measures=True)[0] <= 0.02


@pytest.mark.parametrize("measure", [Measure.CPU, Measure.DRIVER_CPU, Measure.P95])
def test_a_measure_that_doubles_beside_an_unchanged_time_fails(measure):
    report = comparison([lambda: 1], costs=lambda _, side: Costs({measure: [0.01, 0.02][side]}))
    (row,) = report.cases
    assert (report.exit_status, row.verdict, row.measures[measure].ratio) == (1, "same", 2)


@pytest.mark.parametrize(
    ("measure", "values"),
    [(Measure.THREADS, [8, 1]), (Measure.PAGE_FAULTS, [1e5, 1e6]), (Measure.GRAPH_BREAKS, [0, 1])],
)
def test_a_count_that_gets_worse_beside_an_unchanged_time_fails(measure, values):
    report = comparison([lambda: 1], costs=lambda _, side: Costs({measure: values[side]}))
    (row,) = report.cases
    assert (report.exit_status, row.verdict, row.measures[measure].verdict) == (1, "same", "slower")


@pytest.mark.parametrize("kind", ["5%, quiet", "5%, noisy"])
def test_a_true_5_percent_is_seldom_same(kind):
    assert simulate.misses(2000, 1, kind)[0] <= 0.02


def test_a_true_doubling_never_passes():
    assert simulate.passed_doublings(200, 20) == 0


def test_a_large_change_gets_pairs_beyond_its_time_until_it_is_decided():
    report = comparison([itertools.cycle([1.7, 2.3, 1.8, 2.2]).__next__, *steady(107)], seconds=99)
    assert (report.cases[0].verdict, report.exit_status) == ("slower", 1)


def test_an_undecided_case_above_the_margin_is_no_answer_and_leads_the_report():
    report = comparison(
        [giving(1.7, 2.3, 1.8, 2.2), *steady(107), giving(then=[FAILS, FAILS])], pairs=4
    )
    assert (report.cases[0].verdict, report.exit_status) == ("undecided", 2)
    assert report.summary.startswith("No answer, because 1 case may be slower")
    assert sections(report)[1].title == "Undecided, and may be slower (1)"


@pytest.mark.parametrize(("base", "verdict", "status"), [(FAILS, "failed", 2), (SKIPS, "new", 0)])
def test_a_failure_on_base_is_unknown_and_a_skip_is_new(base, verdict, status):
    report = comparison([giving(then=[base, None]) for _ in range(107)] + steady(1))
    assert (report.cases[0].verdict, report.exit_status) == (verdict, status)


def test_skipped_cases_do_not_make_an_undecided_run_an_answer():
    skipped = [giving(then=[SKIPS, SKIPS]) for _ in range(20)]
    assert comparison([*skipped, itertools.cycle([0.8, 1.2]).__next__]).exit_status == 2


@pytest.mark.parametrize(
    ("tries", "verdict", "flaky", "status"),
    [
        (([None, FAILS],), "same", True, 0),
        ((1.0, [None, FAILS], [None, FAILS]), "same", True, 0),
        (([FAILS, None], [None, SKIPS]), "same", True, 0),
        ([[None, FAILS]] * 3, "broken", False, 1),
        ([[None, SKIPS]] * 3, "broken", False, 1),
        ([[None, TimedOutError("late")]] * 2, "broken", False, 1),
        ([[None, KilledError("signal 9")]] * 3, "broken", False, 1),
        ([[FAILS, None], [FAILS, FAILS], [None, FAILS]], "failed", False, 2),
        ([[None, MachineFaultError("No space left")]] * 3, "failed", False, 2),
        ([[KilledError("signal 9")] * 2] * 3, "failed", False, 2),
        ((2.0, 2.0, *[[FAILS, None]] * 3), "undecided", True, 2),
    ],
)
def test_a_failure_counts_only_when_it_repeats(tries, verdict, flaky, status):
    report = comparison([giving(*tries), *steady(20)])
    row = report.cases[0]
    assert (row.verdict, row.flaky, report.exit_status) == (verdict, flaky, status)
    assert ("1 flaky" in report.summary) == flaky


def test_same_never_covers_a_change_beyond_a_typed_floor():
    for factor, truth in ((1.01, 1.02), (1.02, 1.03), (1.04, 1.048)):
        runs = [
            comparison([normal(random.Random(s), 0.01, truth)], factor=factor) for s in range(200)
        ]
        assert "same" not in {run.cases[0].verdict for run in runs}


def test_the_history_stops_at_a_precision_or_at_its_most_pairs():
    sources = {case("quiet"): giving(then=1.5), case("noisy"): itertools.cycle([1, 2]).__next__}
    measurements = list(map(Measurement, map(Task, sources)))
    list(sample(SimulatedExecutor(sources), [], measurements, UntilPrecise(Judge(Rule(2)))))
    assert [len(measurement.pairs) for measurement in measurements] == [2, 8]


def test_a_run_of_few_long_cases_goes_on_until_they_are_decided():
    ratios = [1.0, 1.04, 0.99, 1.05, 1.02, 1.01, 1.03]
    (row,) = comparison([itertools.cycle(ratios).__next__], seconds=10).cases
    assert row.verdict == "same" and row.seconds > 60


def test_a_short_noisy_case_of_a_long_run_may_use_all_of_its_time():
    row = comparison([itertools.cycle([0.935, 1.07]).__next__, *steady(200)], seconds=1.4).cases[0]
    assert row.verdict == "same" and 20 <= row.pairs <= 32


def test_a_case_too_noisy_for_any_verdict_stops_early():
    (row,) = comparison([itertools.cycle([0.75, 1.3, 0.85, 1.2]).__next__]).cases
    assert (row.verdict, row.pairs) == ("undecided", 8) and "scatter too much" in row.reason


@pytest.mark.parametrize(("others", "verdict"), [(8, "same"), (30, "undecided")])
def test_a_long_case_gets_more_time_only_when_the_answer_hangs_on_it(others, verdict):
    ratios = [1.0, 1.04, 0.99, 1.05, 1.02, 1.01, 1.03]
    report = comparison([itertools.cycle(ratios).__next__, *steady(others)], seconds=16)
    assert (report.cases[0].verdict, report.exit_status) == (verdict, 0)


def test_a_long_case_gets_more_time_when_its_edit_hangs_on_it():
    ratios = [1.0, 1.04, 0.99, 1.05, 1.02, 1.01, 1.03]
    sources = [itertools.cycle(ratios).__next__, *steady(30)]
    assert comparison(sources, seconds=16, edits=[{case("case0")}]).cases[0].verdict == "same"


def test_a_large_change_that_is_not_proven_is_no_close_call():
    (row,) = comparison([giving(2.6, 11, 3, 10)], pairs=4).cases
    assert row.verdict == "undecided" and row.reason.startswith("probably slower; needs more pairs")


def test_the_two_values_of_a_row_agree_with_its_ratio():
    (row,) = comparison([giving(0.83, 0.83, 0.84, 0.7)], pairs=4).cases
    assert row.head / row.base == pytest.approx(row.ratio) and row.ratio < 0.8
