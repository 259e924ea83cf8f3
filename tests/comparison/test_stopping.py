"""A comparison stops where its question is answered. These run the sampler on given ratios."""

import dataclasses
import itertools
import types

from simulate import SimulatedExecutor, case, comparison

from torchrl_asv.comparison.evidence import Evidence
from torchrl_asv.comparison.explaining import explain_all
from torchrl_asv.engine.policies import Judge, UntilCount
from torchrl_asv.engine.sampler import Measurement, sample
from torchrl_asv.report import render
from torchrl_asv.report.comparison import sections
from torchrl_asv.stats.rule import Judgement, Rule, Verdict
from torchrl_asv.stats.samples import Pair
from torchrl_asv.suite.tasks import Task
from torchrl_asv.worker.protocol import Costs


def cycling(*ratios):
    return itertools.cycle(ratios).__next__


def text(report):
    return render.terminal(report, sections(report))


def test_a_small_gain_that_is_plain_after_eight_pairs_gets_more():
    (row,) = comparison([cycling(0.94, 0.99, 0.95, 0.98)]).cases
    assert (row.verdict, row.pairs) == ("faster", 10)


def test_a_small_gain_gets_a_few_pairs_and_is_an_answer():
    report = comparison([cycling(0.92, 1.01, 0.93, 1.01)])
    (row,) = report.cases
    assert (row.verdict, row.not_slower, row.pairs) == ("undecided", True, 16)
    assert report.exit_status == 0 and report.summary.startswith("Nothing is slower")
    assert "no slower: " in text(report) and "-a rounds" not in text(report)


def test_a_clear_gain_is_still_shown():
    assert comparison([cycling(0.8, 0.82, 0.79)]).cases[0].verdict == "faster"


def test_an_undecided_case_says_what_it_rules_out():
    values = {"cpu": 1.0, "driver_cpu": 0.5}
    report = comparison([cycling(0.75, 1.3, 0.85, 1.2)], costs=lambda *_: Costs(values))
    assert report.exit_status == 2 and not report.cases[0].not_slower
    assert f"faster to {report.cases[0].high:.2f}x slower)" in text(report)
    assert "CPU time: 1.00x" in text(report)


def test_quick_cases_do_not_wait_for_one_with_workers():
    cases = [dataclasses.replace(case("workers"), multiprocess=True), case("quick")]
    executor = SimulatedExecutor(dict.fromkeys(cases, cycling(1.0)))
    tries = sample(
        executor, [], list(map(Measurement, map(Task, cases))), UntilCount(Judge(Rule(2)), 4)
    )
    assert [outcome.task.case.name for outcome in tries] == ["quick"] * 4 + ["workers"] * 4


def test_the_profile_of_a_long_call_with_workers_is_left_to_explain():
    own = Measurement(Task(case("slow")), [Pair(3, 6)], judgement=Judgement(Verdict.SLOWER, 2))
    evidence = Evidence(own)
    explain_all(types.SimpleNamespace(has_workers=lambda _: True), [], [evidence])
    assert "`explain` makes one" in evidence.why[own]
