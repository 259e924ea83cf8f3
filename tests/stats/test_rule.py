"""The decision rule, on recorded ratios and on seeded simulations."""

import itertools
import math
import random
from collections import Counter

import pytest
from simulate import RECORDED, comparison

from torchrl_asv.engine.policies import MOST_PAIRS
from torchrl_asv.stats.rule import CHANGES, Rule, excess_variance
from torchrl_asv.stats.samples import Block, Pair, summarize


@pytest.fixture
def recorded():
    return RECORDED


def run(series):
    """The cases of one run of the shipped sampler, each of which repeats these ratios."""
    return comparison([itertools.cycle(ratios).__next__ for ratios in series]).cases


def resampled(recorded, seed, shift=1.0):
    generator = random.Random(seed)
    return run([[shift * r for r in generator.sample(row, len(row))] for row in recorded])


def siblings(cases):
    return list(map(excess_variance, cases))


def test_recorded_identical_code_raises_no_alarm(recorded):
    found = (j for seed in range(50) for j in resampled(recorded, seed))
    tally = Counter("not slower" if j.not_slower else j.verdict for j in found)
    assert tally["slower"] == tally["faster"] == 0
    assert tally["undecided"] < 0.05 * tally.total()


@pytest.mark.parametrize(
    ("shift", "found", "missed"), [(1.10, 0.99, 0), (1.07, 0.9, 0.01), (1.05, 0.6, 0.1)]
)
def test_recorded_ratios_with_a_shift(recorded, shift, found, missed):
    """The data's own bias of -0.8% stays in, so these shifts are smaller than they say."""
    tally = Counter(j.verdict for seed in range(10) for j in resampled(recorded, seed, shift))
    assert tally["slower"] >= found * tally.total()
    assert tally["same"] <= missed * tally.total()
    assert tally["faster"] == 0


def simulated(seed, cases, spread, shift=1.0):
    generator = random.Random(seed)
    spreads = [spread * generator.lognormvariate(0, 0.3) for _ in range(cases)]
    pairs = range(MOST_PAIRS)
    return run([[shift * generator.lognormvariate(0, s) for _ in pairs] for s in spreads])


def with_outliers(seed, shift):
    """One pair in five is far out, in either direction."""
    draw = random.Random(seed)
    spreads = [draw.choices([0.02, 0.12], [4, 1], k=MOST_PAIRS) for _ in range(30)]
    return run([[shift * draw.lognormvariate(0, s) for s in case] for case in spreads])


def test_outliers_neither_raise_an_alarm_nor_hide_a_change():
    runs = [with_outliers(seed, 1) for seed in range(100)]
    assert sum(any(j.verdict in CHANGES for j in run) for run in runs) <= 0.02 * 100
    found = [j for seed in range(10) for j in with_outliers(seed, 1.07)]
    assert sum(j.verdict == "slower" for j in found) >= 0.95 * len(found)
    assert sum(j.low <= 1.07 <= j.high for j in found) >= 0.93 * len(found)


@pytest.mark.parametrize(("cases", "spread"), [(1, 0.02), (30, 0.01), (30, 0.03), (30, 0.06)])
def test_the_error_rate_holds_for_the_whole_run(cases, spread):
    runs = [simulated(seed, cases, spread) for seed in range(200)]
    assert sum(any(j.verdict in ("slower", "faster") for j in run) for run in runs) <= 0.02 * 200


def test_intervals_hold_the_truth():
    found = [j for seed in range(10) for j in simulated(seed, 50, 0.015, shift=1.07)]
    assert sum(j.low <= 1.07 <= j.high for j in found) >= 0.93 * len(found)


def judge(ratios, floor=None, variance=0.0):
    rule = Rule(100, floor, floor) if floor else Rule(100)
    return rule.judge([Pair(1, ratio, variance) for ratio in ratios], 0.01**2).verdict


def test_close_calls_and_thin_evidence_are_undecided():
    assert judge([1.0]) == judge([2.0] * 3) == "undecided"
    assert judge([0.9, 1.1] * 8) == "undecided"
    assert judge([1.0] * 3, variance=0.05**2) == "undecided"
    assert judge([1.0] * 3) == "same"


def test_rare_slow_pairs_are_never_trimmed_into_same_or_faster():
    assert judge([1.0] * 17 + [1.3] * 3, variance=0.03**2) == "undecided"
    assert judge([0.93] * 17 + [1.4] * 3, variance=0.04**2) == "undecided"
    assert judge([0.93] * 17 + [1.15] * 3, variance=0.03**2) == "faster"


def test_same_rests_on_all_pairs_whatever_the_floor():
    assert judge([1.05] * 14 + [2.0] * 3, floor=1.1) == "undecided"
    assert judge([1.05] * 17 + [2.0] * 3, floor=1.1) == "undecided"


def test_one_stalled_pair_does_not_hide_a_change():
    assert judge([1.09, 1.1, 1.11, 1.1] * 4 + [3.7]) == "slower"


def test_cases_with_two_speeds_keep_the_error_rate():
    """Each process is fast or slow by chance, so the middle pairs can agree exactly."""
    draw = random.Random(0)

    def ratio():
        return draw.choice([1, 3.3]) / draw.choice([1, 3.3]) * draw.lognormvariate(0, 0.01)

    series = [[ratio() for _ in range(MOST_PAIRS)] for _ in range(300)]
    verdicts = {judge(case[:count]) for case in series for count in range(17, len(case) + 1)}
    assert verdicts == {"undecided"}


def test_the_two_directions_mirror_each_other():
    assert (judge([1.08] * 4), judge([1 / 1.08] * 4)) == ("slower", "faster")


def test_the_floor_moves_both_verdicts():
    assert judge([1.025] * 16) == "same"
    assert judge([1.025] * 16, floor=1.01) == "slower"
    assert judge([1.2] * 4, floor=1.5) == "same"
    assert judge([1.7] * 4, floor=1.5) == "slower"


@pytest.mark.parametrize(
    ("base", "head", "verdict", "ratio"),
    [
        (10, 11, "slower", 1.1),
        (100, 102, "same", 1.02),
        (0, 0, "same", None),
        (0, 1, "slower", None),
        (1, 0, "faster", None),
        (-5, -6, "faster", None),
    ],
)
def test_exact_values(base, head, verdict, ratio):
    judgement = Rule(100).judge([Pair(base, head)] * 4, None)
    assert (judgement.verdict, judgement.ratio) == (verdict, pytest.approx(ratio))


def test_a_noisy_value_borrows_no_precision_from_the_timed_cases():
    assert Rule(1).judge([Pair(1, r) for r in (1.1, 1.5, 1.2, 1.05)], None).verdict == "undecided"


def test_blocks_cancel_drift_and_keep_a_rare_slow_call():
    drifting = summarize([Block((t, t + 3), (t + 1, t + 2)) for t in range(10, 50, 4)])
    assert drifting.base == drifting.head
    rare = summarize([Block((1, 1), (1, 1))] * 9 + [Block((1, 1), (1, 5))])
    assert math.isclose(rare.head / rare.base, 1.2)
    assert rare.variance > 0.1**2


def test_a_recorded_run_in_which_four_noisy_pairs_agreed_raises_no_alarm():
    """Ratios on identical code. The first case looks 17% slower."""
    recorded = [
        [1.19, 1.11, 1.21, 1.17],
        [1.11, 1.64, 0.73, 0.96],
        [1.81, 0.59, 0.79, 0.49],
        [0.98, 0.92, 0.83, 1.74],
        [1.26, 1.12, 0.65, 1.08],
        [0.79, 0.88, 1.26, 1.30],
        *[[1.0, 1.01]] * 3,
    ]
    case, *family = ([Pair(1, ratio, 0.01**2) for ratio in ratios] for ratios in recorded)
    assert Rule(108).judge(case, 0.02**2).verdict == "undecided"
    assert Rule(108).judge(case * 2, 0.02**2).verdict == "slower"
    assert Rule(108).judge(case * 2, 0.02**2, siblings(family)).verdict == "undecided"
    assert Rule(108).judge(family[-1] * 3, 0.02**2, siblings([case, *family])).verdict == "same"


def noisy_changes(seed, shift):
    """How many of a benchmark's 7 cases, whose processes differ by 45%, are called changed."""
    draw, rule = random.Random(seed), Rule(108)
    family = [[Pair(1, shift * draw.lognormvariate(0, 0.45)) for _ in range(32)] for _ in range(7)]

    def verdict(case, count):
        others = [pairs[:count] for pairs in family if pairs is not case]
        return rule.judge(case[:count], 0.02**2, siblings(others)).verdict

    return sum(any(verdict(case, n) in CHANGES for n in range(4, 33)) for case in family)


def test_noisy_cases_keep_the_error_rate_and_still_show_a_large_change():
    assert sum(noisy_changes(seed, 1) for seed in range(200)) <= 0.02 * 200
    assert sum(noisy_changes(seed, 4) for seed in range(20)) == 7 * 20
