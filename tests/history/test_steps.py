"""Step detection, on seeded series."""

import math
import random

import pytest

from torchrl_asv.history.steps import levels
from torchrl_asv.history.timelines import Point, Revision


def fitted(values, noise=0.0, seed=0, error=0.012, timed=True):
    generator = random.Random(seed)
    points = [
        Point(
            Revision(str(index), index, 0, "", ()),
            value and value * math.exp(generator.gauss(0, noise)),
            "ok",
            "",
            error,
            "reference" if error else "",
        )
        for index, value in enumerate(values)
    ]
    return levels(points, timed)


def steps(*arguments, **options):
    runs = fitted(*arguments, **options)
    return [level.points[0].revision.order for run in runs for level in run[1:]]


@pytest.mark.parametrize("error", [0.012, None])
def test_noise_has_no_steps(error):
    assert not any(
        steps([1] * size, 0.015, seed, error) for size in (20, 300) for seed in range(40)
    )


def test_a_step_is_found_at_its_place_wherever_that_is():
    for place in range(1, 20):
        assert steps([1] * place + [1.1] * (20 - place), 0.008, place) == [place]


def test_a_slowdown_that_was_soon_undone_is_two_steps():
    assert steps([1] * 200 + [1.15] * 3 + [1] * 200, 0.012) == [200, 203]


def test_releases_that_all_differ_are_all_steps():
    assert steps([1, 2, 1.5, 1.2, 0.8, 1.3, 0.6, 0.9, 0.5]) == list(range(1, 9))


def test_failures_small_steps_and_a_few_raw_times_are_no_steps():
    assert steps([1, None, 1, 1]) == steps([1] * 99 + [1.02] * 99) == []
    assert steps([1, 1, 1.6, 1.6], error=None) == []


def test_a_count_may_start_at_zero():
    assert steps([0, 0, 0, 2, 2], error=None, timed=False) == [3]


@pytest.mark.parametrize("flat", [0, 1, 30])
def test_twelve_small_commits_are_one_drift(flat):
    values = [1] * flat + [1.015**n for n in range(13)] + [1.015**12] * flat
    ((old, new),) = fitted(values, error=0.01)
    assert new.value / old.value == pytest.approx(1.196, abs=0.001)
    assert (old.points[-1].revision.order, len(new.approach)) == (flat, 11)


@pytest.mark.parametrize("each", [1, 2, 20])
def test_a_small_step_before_a_large_one_is_its_own(each):
    assert steps([1] * each + [1.07] * each + [1.5] * each, error=0.01) == [each, 2 * each]


def test_a_drift_and_a_step_stay_apart():
    values = [1] * 30 + [1.01**n for n in range(20)] + [1.21] * 20 + [1.5] * 30
    ((_, drift, step),) = fitted(values, 0.008)
    assert drift.approach and not step.approach and step.points[0].revision.order == 70
